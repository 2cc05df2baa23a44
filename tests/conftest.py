import json
import os
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

from places import DEVICES, GPU_BACKENDS, LIBRARIES, gpu_obstacle

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    mark = item.get_closest_marker("gpu")
    if mark and (obstacle := gpu_obstacle(**mark.kwargs)):
        pytest.skip(obstacle)


def _on(backend, value, name):
    marks = [pytest.mark.gpu(backend=backend)] if backend in GPU_BACKENDS else []
    return pytest.param(value, id=name, marks=marks)


def _places(places):
    return [
        _on(backend, (kind, backend), f"{backend}.{kind.__name__.lower()}")
        for kind, backend in places
    ]


def _occupy(request, monkeypatch):
    kind, backend = request.param
    place = kind(backend)
    place.take_over(monkeypatch)
    return place


@pytest.fixture(params=_places(LIBRARIES))
def library(request, monkeypatch):
    """Each array library, on each back end."""
    return _occupy(request, monkeypatch)


@pytest.fixture(params=_places(DEVICES))
def device(request, monkeypatch):
    """One array library for each back end."""
    return _occupy(request, monkeypatch)


@pytest.fixture(params=[_on(name, name, name) for name in ("cpu", *GPU_BACKENDS)])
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
        assert "kernelmark/cli/" not in done.stderr, done.stderr
        return done

    def report(self, name="out.json"):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads((self.folder / name).read_text(), parse_constant=refuse)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELMARK_CACHE", str(tmp_path / "cache"))
    return Project(tmp_path)
