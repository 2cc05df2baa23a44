from offloading import require


def test_a_fall_back_to_the_host_is_a_skip(project):
    require("omp")
    suite = project.suite(op="swiglu", params={"rows": 2, "dim": 8}, kernels=["cpu.plain", "omp.*"])
    arguments = ("run", suite, "--dry-run", "--json", "out.json")
    assert project.bench(*arguments, OMP_TARGET_OFFLOAD="DISABLED").returncode == 0
    report = project.report()
    assert [row["kernel"] for row in report["benchmarks"]] == ["cpu.plain"]
    assert ["fall back to the host" in skip["message"] for skip in report["skipped"]] == [True] * 2
    assert (
        project.bench(*arguments, "--require", "omp", OMP_TARGET_OFFLOAD="DISABLED").returncode == 1
    )
