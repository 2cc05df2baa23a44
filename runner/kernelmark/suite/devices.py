"""The `device` key of a suite."""

import re

from kernelmark.backends.devices import EVERY_DEVICE
from kernelmark.backends.registry import BACKENDS
from kernelmark.model import values
from kernelmark.model.case import Device
from kernelmark.suite.document import Node
from kernelmark.suite.host import Host
from kernelmark.suite.reader import Reader


def _read_device(text: str) -> Device:
    # A longer number is part of a name, as in RTX 4090.
    if re.fullmatch(r"\d{1,2}", text, re.ASCII):
        return int(text)
    if re.fullmatch(r"-\d+|\d+\.\d+", text):
        raise ValueError(f"{text!r} is neither an index, which counts from 0, nor part of a name")
    return values.name(text).lower()


class DeviceAxis:
    def __init__(self, node: Node | None, reader: Reader, host: Host) -> None:
        self._host = host
        given = reader.axis(node, "device", _read_device) if node else []
        self._chosen = [device for device, _ in given]

    def _every_index(self, backend: str) -> range:
        """With no device at all there is still a first, whose cases are skipped with the reason."""
        return range(max(1, len(self._host.device_names(backend))))

    def of(self, backend: str) -> list[Device | None]:
        usual = [EVERY_DEVICE] if BACKENDS[backend].runs_on_every_device else []
        if backend == "cpu" or not (chosen := self._chosen or usual):
            return [None]
        spread = (self._every_index(backend) if one == EVERY_DEVICE else [one] for one in chosen)
        return list(dict.fromkeys(device for part in spread for device in part))
