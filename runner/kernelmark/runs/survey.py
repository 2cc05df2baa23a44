"""What `bench info` says: the machine, and what can and cannot run on it."""

from kernelmark.backends import BACKENDS, devices, interop
from kernelmark.model.values import show_bytes
from kernelmark.report.context import describe_machine
from kernelmark.system import machine
from kernelmark.worker.supervisor import Supervisor


def _backend_facts(name: str, supervisor: Supervisor) -> dict[str, str]:
    inventory = supervisor.inventory(name)
    if inventory.obstacle:
        return {"missing": inventory.obstacle}
    names = supervisor.device_names(name)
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
        },
    }
    with Supervisor() as supervisor:
        return sections | {
            f"{name} back end": _backend_facts(name, supervisor) for name in BACKENDS
        }
