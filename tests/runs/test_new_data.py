from pathlib import Path

import kernelmark

TOTAL = Path(__file__).parents[2] / "examples" / "cpp" / "total.cpp"


def test_a_streaming_kernel_is_not_penalised_for_what_the_copy_of_new_data_evicts(project):
    # Around these sizes the input and its source fit an L2 cache, but a third array does not.
    sizes = [30_000, 50_000, 70_000, 100_003, 150_000]
    kernel = {"name": "lanes", "source": str(TOTAL), "defines": {"LANES": [32, 64]}}
    suite = project.suite(
        op="sum", params={"n": sizes}, kernels=[kernel | {"flags": "-march=native"}]
    )
    rows = kernelmark.run(suite)["benchmarks"]
    assert len(rows) == 10
    assert sum("new data" in row.get("label", "") for row in rows) <= 1
