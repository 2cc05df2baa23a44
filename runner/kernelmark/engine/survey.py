"""What `bench info` says: the machine, and what can and cannot run on it."""

from kernelmark import machine
from kernelmark.backends import BACKENDS, interop
from kernelmark.backends.base import Inventory
from kernelmark.engine.supervisor import Supervisor
from kernelmark.results.context import describe_machine
from kernelmark.values import show_bytes


def _backend_facts(name: str, inventory: Inventory) -> dict[str, str]:
    if inventory.obstacle:
        return {"missing": inventory.obstacle}
    return {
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
            f"{name} back end": _backend_facts(name, supervisor.inventory(name))
            for name in BACKENDS
        }
