"""The worker that owns a group's buffers, fills them and judges them. No kernel ever runs in it."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernelmark import _core
from kernelmark.backends.base import Backend
from kernelmark.backends.buffers import Buffers, Ring, spare_inputs
from kernelmark.backends.registry import BACKENDS
from kernelmark.model.case import OperationSpec
from kernelmark.model.errors import CaseFailed, Mismatch, Unavailable, UsageError
from kernelmark.model.kernel import Kernel, Symbol
from kernelmark.model.signature import Signature
from kernelmark.model.values import Value
from kernelmark.ops import libraries
from kernelmark.ops.contract import Operation
from kernelmark.ops.family import BadSize, ClassFamily, Outline, built_in_family, users_family
from kernelmark.ops.reference import Reference, ReferenceOperation, describing
from kernelmark.system import machine
from kernelmark.verify.judge import Accuracy
from kernelmark.verify.verifier import Verifier
from kernelmark.worker import file_versions, user_code
from kernelmark.worker.serving import Server


@functools.cache
def _family(symbol: Symbol) -> ClassFamily:
    # Loading a library built with -ffast-math would turn off subnormals for the reference.
    with _core.FloatingPointGuard():
        try:
            found = user_code.resolve(symbol)
        except (Exception, SystemExit) as error:
            message = f"cannot load {symbol.name}:\n{user_code.describe_error(error)}"
            raise CaseFailed("error", message) from None
    with _in_plain_words():
        return users_family(found, symbol)


@contextlib.contextmanager
def _in_plain_words() -> Iterator[None]:
    """A ValueError's message is complete, and needs no traceback."""
    try:
        yield
    except ValueError as error:
        raise CaseFailed("error", str(error)) from None


class OtherDataset(NamedTuple):
    name: str
    applies: list[bool]  # For each kernel, whether it claims to be right on such data.
    shows_accuracy: bool


class JudgeServer(Server):
    def __init__(self, backend: str, device: int | None) -> None:
        self._backend_name, self._device = backend, device
        self._loaded: tuple[object, Reference] | None = None

    @functools.cached_property
    def _backend(self) -> Backend:
        return BACKENDS[self._backend_name].on_device(self._device)

    def outline(self, symbol: Symbol) -> Outline:
        return _family(symbol).outline

    def read_param(self, symbol: Symbol, param: str, text: str) -> Value:
        with _in_plain_words():
            return _family(symbol).read(param, text)

    def spec(self, symbol: Symbol, params: Mapping[str, Value]) -> OperationSpec | BadSize:
        try:
            return _family(symbol).spec(params)
        except BadSize as error:
            return error

    def _load(self, spec: OperationSpec, seed: int) -> Reference:
        """The last one is kept, since describing and running a lone group would both make it."""
        assert spec.definition
        key = (spec.definition, spec.params, seed)
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = None
            file_versions.install()
            with _core.FloatingPointGuard(), file_versions.loading():
                self._loaded = key, describing.load_reference(*key, user_code.resolve)
        return self._loaded[1]

    def describe(self, spec: OperationSpec, seed: int) -> Signature | UsageError:
        """Of a reference function."""
        self._is_bounded = self._backend.is_judged_on_host
        try:
            with self._reference():
                reference, compute = self._load(spec, seed), self._backend.compute(seed)
                return describing.describe(reference, spec.params, compute)
        except UsageError as error:
            return UsageError(str(error))
        finally:
            self._backend.release_memory()

    def allocate(self, spec: OperationSpec, ring: Ring, seed: int) -> dict[str, Any]:
        """Gives the handles by which kernels' workers attach the buffers."""
        self._is_users = bool(spec.users_code)
        self._compute = self._backend.compute(seed)
        self._is_bounded = bool(spec.users_code) and self._backend.is_judged_on_host
        self._op: Operation
        if spec.definition:
            reference = describing.for_signature(self._load(spec, seed), spec.signature)
            self._op = ReferenceOperation(reference, spec.signature, spec.params)
        else:
            family = _family(spec.symbol) if spec.symbol else built_in_family(spec.built_in)
            self._op = family.make(spec.params)
        with self._reference():
            self._buffers = Buffers(spec.signature, ring, self._backend)
        return self._buffers.handles

    def other_datasets(self, kernels: Sequence[Kernel]) -> list[OtherDataset]:
        others = self._op.other_datasets().items()
        return [
            OtherDataset(name, list(map(op.applies_to, kernels)), op.shows_accuracy)
            for name, op in others
        ]

    @contextlib.contextmanager
    def _reference(self) -> Iterator[None]:
        try:
            # A user's reference should fail by itself, before Linux kills some process for it.
            with machine.within_free_memory() if self._is_bounded else contextlib.nullcontext():
                yield
            self._backend.wait()
            libraries.give_back_spare_memory(self._backend.xp)
        except MemoryError as error:
            raise CaseFailed("error", f"ran out of memory: {error}".removesuffix(": ")) from None

    def fill(self, dataset: str | None, is_changed: bool) -> object:
        """Writes the usual dataset or a named one, and gives the fingerprint of its inputs.

        Raises Unavailable for a named one that lies outside the reference's domain.
        """
        self._op.forget()
        for name in ("_verifier", "_new_verifier"):
            vars(self).pop(name, None)
        op = self._op.other_datasets()[dataset] if dataset else self._op
        self._dataset_name = f"{dataset}, with a few values changed" if is_changed else dataset
        self._dataset_name = self._dataset_name or op.dataset_name
        with self._reference():
            self._verifier = Verifier(op, self._buffers, self._compute, None, is_changed)
            self._verifier.prepare()
        if self._is_users:
            file_versions.check_libraries()
        return self._verifier.inputs_fingerprint

    def draw_new_data(self, number: int) -> list[dict[str, Any]]:
        """Into spare inputs. Gives the handles of a copy of the usual ones, and of those."""
        buffers = self._buffers
        with self._reference():
            if number == 0:
                self._verifier.forget()
                libraries.give_back_spare_memory(self._backend.xp)
                layout = spare_inputs(buffers.signature, buffers.ring)
                self._spares = [Buffers(*layout, self._backend) for _ in range(2)]
                self._spares[0].copy_inputs_from(buffers)
            vars(self).pop("_new_verifier", None)
            compute = replace(self._compute, seed=self._compute.seed + 1 + number)
            try:
                self._new_verifier = Verifier(self._op.redrawn(), buffers, compute, self._spares[1])
            except Unavailable:
                # No other values give a result of this shape, so only the poison is new.
                self._new_verifier = Verifier(self._op, buffers, self._compute, self._spares[1])
        return [spare.handles for spare in self._spares]

    def repair(self) -> str | None:
        """Says what damage the buffers had, if any."""
        with self._reference():
            if damage := self._verifier.find_damage():
                self._verifier.fill()
        return damage

    def judge(
        self, rounding: str, poison: int, snapshot: list[bytes], is_new: bool
    ) -> Accuracy | Mismatch:
        """A wrong answer is returned, so that only the reference's own failures are raised."""
        verifier = self._new_verifier if is_new else self._verifier
        name = "new data" if is_new else self._dataset_name
        with self._reference():
            try:
                return verifier.judge(rounding, poison, snapshot)
            except Mismatch as mismatch:
                return Mismatch(f"on {name}: " * bool(name) + str(mismatch))

    def passes_set_tolerance(self) -> bool:
        with self._reference():
            return self._verifier.passes_set_tolerance()

    def warnings(self) -> list[str]:
        with np.errstate(all="ignore"):
            return self._op.warnings()

    def release(self) -> None:
        for name in ("_verifier", "_new_verifier", "_buffers", "_spares", "_op"):
            vars(self).pop(name, None)
        gc.collect(1)
        self._backend.release_memory()
