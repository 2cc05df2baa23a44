import json
import os
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

from places import CPU_PLACES, GPU_PLACES, gpu_obstacle

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

ON_GPU = pytest.mark.gpu


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (obstacle := gpu_obstacle()):
        pytest.skip(obstacle)


def _places(cpu, gpu):
    return [*cpu, *(pytest.param(name, marks=ON_GPU) for name in gpu)]


@pytest.fixture(params=_places(CPU_PLACES, GPU_PLACES))
def library(request):
    """Each array library, on each device."""
    return (CPU_PLACES | GPU_PLACES)[request.param]()


@pytest.fixture(params=_places(["numpy"], ["cupy"]))
def device(request):
    """One array library for each device."""
    return (CPU_PLACES | GPU_PLACES)[request.param]()


@pytest.fixture(params=_places(["cpu"], ["cuda"]))
def backend(request):
    return request.param


class Project:
    """A folder in which a user writes files and runs `bench`."""

    command = (sys.executable, "-m", "kernelmark")

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def suite(self, **keys):
        """A file with one quick suite, named s."""
        quick = {"min_time": "2ms", "max_time": "5ms", "warmup": 0}
        return self.write("suites.yaml", json.dumps({"defaults": quick, "suites": {"s": keys}}))

    def bench(self, *arguments, **variables):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"COLUMNS": "80"} | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert "kernelmark/cli.py" not in done.stderr, done.stderr
        return done

    def report(self, name="out.json"):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads((self.folder / name).read_text(), parse_constant=refuse)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELMARK_CACHE", str(tmp_path / "cache"))
    return Project(tmp_path)
