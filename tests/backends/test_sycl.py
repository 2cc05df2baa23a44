from offloading import assert_passed, verify


def test_mxfp4_at_each_sub_group_size(project):
    params = {
        "rows": 3,
        "dim": [1, 31, 32, 34, 64, 97, 128, 130, 360, 8200],
        "output": "mxfp4",
        "scale_rounding": ["floor", "ceil"],
    }
    assert_passed(report := verify(project, "sycl", "swiglu", params, "sub_groups"))
    sizes = {row["params"]["sub_group"] for row in report["benchmarks"]}
    if report["benchmarks"][0]["label"].endswith("every CPU"):
        assert sizes == {8, 16, 32, 64}
    assert all("has no sub-groups of" in skip["message"] for skip in report["skipped"])


def test_the_bfloat16_built_ins(project):
    params = {"n": [*range(1, 12), 100_003], "fn": ["fabs", "fmin", "fmax", "fma"]}
    assert_passed(report := verify(project, "sycl", "bf16_math", params))
    variants = {row["kernel"].removeprefix("sycl.") for row in report["benchmarks"]}
    assert variants == {"scalar", "vec1", "vec2", "vec3", "vec4", "vec5", "tuned", "library"}


def test_no_device_is_a_skip_with_the_remedy(project):
    verify(project, "sycl", "bf16_math", {"n": 8}, "tuned")
    done = project.bench("run", "suites.yaml", ONEAPI_DEVICE_SELECTOR="!*:*")
    assert done.returncode == 2
    assert "no SYCL device; install" in done.stderr
