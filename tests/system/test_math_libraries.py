"""Recording the libraries that a time hangs on."""

import os
import subprocess
import sys

import kernelmark

CODE = """
import ctypes, pathlib, sys, types

def double(x): return x + x
def with_libraries(x):
    ctypes.CDLL(str(pathlib.Path(__file__).with_name("libcublas.so.13")))
    sys.modules["triton"] = types.SimpleNamespace(__version__="3.9.0")
    return x + x
"""
CUBLAS = 'extern "C" int cublasGetProperty(int part, int* value) { *value = 13 - part; return 0; }'


def test_the_report_has_what_the_kernels_loaded_and_what_steers_it(project):
    project.write("k.py", CODE)
    source = project.write("cublas.cpp", CUBLAS)
    library = project.folder / "libcublas.so.13"
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", library], check=True)
    kernels = [{"name": "mine", "python": "k.py:with_libraries"}]
    suite = project.suite(reference="k.py:double", inputs={"x": "fp32[9]"}, kernels=kernels)
    done = project.bench("run", suite, "--json", "out.json", MKL_CBWR="AVX2", TRITON_URL="private")
    assert "MKL_CBWR=AVX2 overrules" in done.stdout
    context = (report := project.report())["context"]
    assert (context["cublas_version"], context["triton_version"]) == ("13.12.11", "3.9.0")
    assert "OpenBLAS" in context["blas"] or "MKL" in context["blas"]
    assert context["math_variables"]["MKL_CBWR"] == "AVX2"
    assert "TRITON_URL" not in context["math_variables"]
    other = report | {"context": context | {"math_variables": {}}}
    assert any("MKL_CBWR" in note for note in kernelmark.compare(report, other)["notes"])


def test_built_in_kernels_have_it_too_and_the_callers_environment_is_spared(project):
    program = """if True:
        import os, sys, kernelmark
        before = dict(os.environ)
        assert kernelmark.run(sys.argv[1], dry_run=True)["context"]["blas"]
        assert dict(os.environ) == before
    """
    suite = project.suite(op="sum", params={"n": 9}, kernels="cpu.tuned")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    subprocess.run([sys.executable, "-c", program, suite], env=clean, check=True)
