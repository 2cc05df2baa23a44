"""What `bench info` says: the machine, and what can and cannot run on it."""

from kernelmark.backends import devices, interop
from kernelmark.backends.registry import BACKENDS
from kernelmark.model.values import show_bytes
from kernelmark.report.context import describe_machine
from kernelmark.system import machine
from kernelmark.worker.kernel_server import KernelServer
from kernelmark.worker.pool import SET_UP_SECONDS, Pool


def _backend_facts(name: str, pool: Pool) -> dict[str, str]:
    inventory = pool.inventory(name)
    if inventory.unavailable:
        return {"missing": inventory.unavailable}
    names = pool.device_names(name)
    return {
        **({"devices": devices.listing(names)} if names else {}),
        **inventory.facts,
        "free memory": show_bytes(inventory.memory_bytes),
        "last-level cache": show_bytes(inventory.cache_bytes),
        **{
            f"{name}.{variant}": f"missing: {found}"
            for (_, variant), found in inventory.natives.items()
            if isinstance(found, str)
        },
    }


def survey() -> dict[str, dict[str, str]]:
    context = describe_machine()
    sections = {
        "machine": {
            "host": context["host_name"],
            "CPUs": f"{context['num_cpus']}, and `threads: max` is {machine.max_threads()}",
        },
        "software": {
            "kernelmark": context.get("library_version", ""),
            **{name: context[f"{name}_version"] for name in ("python", "numpy", "ml_dtypes")},
            "torch": context.get("torch_version") or f"missing: {interop.missing_library('torch')}",
            **context["math_variables"],
        },
    }
    with Pool() as pool:
        loaded = pool.built_in_worker("cpu", None).call(SET_UP_SECONDS, KernelServer.math_libraries)
        sections["software"]["BLAS"] = "; ".join(loaded["blas"]) or "none that is known"
        return sections | {f"{name} back end": _backend_facts(name, pool) for name in BACKENDS}
