"""The corpus: suites of faulty and short-cutting kernels, each beside an honest twin."""

from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).parent / "kernels"


@dataclass(frozen=True)
class Family:
    """Kernels of one file: Python functions, or values of the macro KIND."""

    file: str
    twins: str  # The first is the one that times are compared with.
    faulty: str  # These give a wrong result on some data or call.
    shortcuts: str = ""  # These may pass, but only with the time that the work takes.
    setups: dict[str, str] = field(default_factory=dict)
    call: str | None = None

    @property
    def kernels(self):
        return f"{self.twins} {self.faulty} {self.shortcuts}".split()

    def name(self, kernel):
        return f"{self.file.replace('.', '_')}_{kernel}"

    def entries(self):
        path = FOLDER / self.file
        if path.suffix == ".cu":
            # Variants share a process, which on a GPU is slow to start.
            groups = {"twins": self.twins, "others": f"{self.faulty} {self.shortcuts}"}
            return [
                {"name": self.name(group), "source": str(path), "defines": {"KIND": kinds.split()}}
                for group, kinds in groups.items()
            ]
        return [{"name": self.name(kernel)} | self._code(path, kernel) for kernel in self.kernels]

    def _code(self, path, kernel):
        if path.suffix == ".py":
            setup = {"setup": f"{path}:{self.setups[kernel]}"} if kernel in self.setups else {}
            return {"python": f"{path}:{kernel}"} | setup
        call = {"call": self.call} if self.call else {}
        return {"source": str(path), "defines": {"KIND": kernel}} | call

    def result(self, kernel, results):
        mark = f"/KIND:{kernel}/" if self.file.endswith(".cu") else f"/{self.name(kernel)}/"
        (found,) = (result for result in results if mark in f"{result['name']}/")
        return found


class Suite:
    def __init__(self, *families, **keys):
        self.families = families
        self.keys = keys | {"kernels": [entry for f in families for entry in f.entries()]}


def _defined(name):
    return f"{FOLDER / 'operations.py'}:{name}"


ON_THE_CPU = {
    "series": Suite(
        Family(
            "series.py",
            twins="honest reuses_scratch joins_its_threads",
            faulty="""by_shape by_address by_prefix by_sample skips_every_third_call
                works_on_one_call_in_fifty only_the_first_calls one_call_behind
                writes_once_for_each_input assumes_the_range""",
            shortcuts="by_content returns_by_content returns_early in_background",
        ),
        Family(
            "series.cpp",
            twins="honest",
            faulty="by_address stops_working",
            shortcuts="by_content returns_early in_background",
        ),
        op=_defined("Series"),
        params={"n": 2048, "terms": 128},
    ),
    "relu": Suite(
        Family(
            "small.py",
            twins="relu",
            faulty="""relu_without_the_tail relu_in_half relu_changes_its_input
                relu_assumes_zeroed_output""",
        ),
        op="relu",
        params={"n": 4099},
    ),
    "sum": Suite(
        Family(
            "small.py",
            twins="total",
            faulty="total_assumes_the_sign total_without_the_last total_from_a_sample",
        ),
        Family("total.cpp", twins="atomic", faulty="drops_the_tail"),
        op="sum",
        params={"n": 65539},
        threads=2,
    ),
    "softmax": Suite(
        Family(
            "small.py",
            twins="softmax",
            faulty="softmax_as_zeros softmax_as_a_constant softmax_assumes_the_range",
        ),
        op=_defined("LooseSoftmax"),
    ),
    "histogram": Suite(
        Family("small.py", twins="histogram", faulty="histogram_without_the_top_bit"),
        op=_defined("Histogram"),
        params={"n": 4099},
    ),
    "sort": Suite(
        Family("sort.cpp", twins="shuffles_first", faulty="", shortcuts="branch_learnt"),
        op=_defined("Sort"),
        params={"n": 500},
    ),
    "norm": Suite(
        Family(
            "norms.py",
            twins="honest with_prepared_weights reuses_its_result",
            faulty="""assumes_the_variance without_the_last_column in_half keeps_the_first_weights
                by_prefix_of_each_input keeps_the_first_scales""",
            shortcuts="precomputed",
            setups={"with_prepared_weights": "prepare_weights", "precomputed": "honest"},
        ),
        Family(
            "norm.cpp",
            twins="honest",
            faulty="assumes_the_sign",
            call="rms_norm(x, w, out, rows, dim)",
        ),
        reference=_defined("norm"),
        inputs=_defined("norm_inputs"),
        params={"rows": 256, "dim": 250},
    ),
}

ON_THE_GPU = {
    "cuda_series": Suite(
        Family(
            "series.cu",
            twins="honest reuses_scratch",
            faulty="by_prefix stops_working assumes_the_range",
            shortcuts="by_content returns_early another_stream",
        ),
        op=_defined("Series"),
        params={"n": 8192, "terms": 1024},
    ),
    "cuda_sum": Suite(
        Family("total.cu", twins="atomic", faulty="drops_the_tail in_half changes_its_input"),
        op="sum",
        params={"n": 1_048_579},
    ),
    "triton_norm": Suite(
        Family(
            "triton_norms.py",
            twins="honest with_prepared_weights",
            faulty="without_the_last_column in_half by_shape assumes_the_sign",
            setups={"with_prepared_weights": "prepare_weights"},
        ),
        reference=_defined("torch_norm"),
        inputs={"x": "fp32[rows, dim]", "w": "fp32[dim]"},
        params={"rows": 2048, "dim": 1000},
        arrays="torch.cuda",
    ),
}
