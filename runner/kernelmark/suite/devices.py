"""The `device` key of a suite."""

import functools
import re

from kernelmark.backends import BACKENDS
from kernelmark.backends.devices import EVERY_DEVICE
from kernelmark.model.case import Device
from kernelmark.suite.document import Node
from kernelmark.suite.reader import Reader, check_name
from kernelmark.worker.supervisor import Supervisor


def _read_device(text: str) -> Device:
    # A longer number is part of a name, as in RTX 4090.
    if re.fullmatch(r"\d{1,2}", text, re.ASCII):
        return int(text)
    if re.fullmatch(r"-\d+|\d+\.\d+", text):
        raise ValueError(f"{text!r} is neither an index, which counts from 0, nor part of a name")
    return check_name(text).lower()


@functools.cache
def _every_index(backend: str) -> range:
    """With no device at all there is still a first, whose cases are skipped with the reason."""
    with Supervisor() as supervisor:
        return range(max(1, len(supervisor.device_names(backend))))


class DeviceAxis:
    def __init__(self, node: Node | None, reader: Reader) -> None:
        given = reader.axis(node, "device", _read_device) if node else []
        self._chosen = [device for device, _ in given]

    def of(self, backend: str) -> list[Device | None]:
        usual = [EVERY_DEVICE] if BACKENDS[backend].runs_on_every_device else []
        if backend == "cpu" or not (chosen := self._chosen or usual):
            return [None]
        spread = (_every_index(backend) if one == EVERY_DEVICE else [one] for one in chosen)
        return list(dict.fromkeys(device for part in spread for device in part))
