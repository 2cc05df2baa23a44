"""The supervisor's handle on one worker process."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from kernelmark.model.errors import CaseFailed
from kernelmark.system import machine
from kernelmark.worker import templates
from kernelmark.worker.file_versions import Loaded, Versions, changed_message
from kernelmark.worker.serving import Reply, Request, Server, Start

ServerType = TypeVar("ServerType", bound=Server)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Seldom, since each look takes a core from the kernel.
_POLL_SECONDS = 0.25


class Shared:
    """What all the workers of one run have in common."""

    def __init__(self) -> None:
        self.folder = Path.cwd()
        self.versions: Versions = {}
        self.version_log: list[str] = []  # Paths, in the order in which they were noted.
        # By the `place` of a user's kernel, or the symbol of a user's operation.
        self.loaded: dict[Hashable, Loaded] = {}
        self.live: set[Worker[Any]] = set()
        self.running: set[Worker[Any]] = set()
        self.ended_cpu_seconds = 0.0
        self.on_wait: Callable[[], None] = lambda: None

    def start_again(self, loaded: dict[Hashable, Loaded]) -> None:
        """For another run with the live workers, which have `loaded` those files."""
        self.versions, self.version_log, self.loaded = {}, [], loaded
        self.on_wait = lambda: None
        for worker in self.live:
            worker._versions_sent = 0

    def note_version(self, path: str, version: bytes | str | None) -> None:
        """Raises CaseFailed if two workers have read different versions at the same moment."""
        first = self.versions.get(path, version)
        if type(first) is type(version) and first != version:
            raise CaseFailed("error", changed_message(path))
        if first is not None or path not in self.versions:
            self.versions[path] = version
            self.version_log.append(path)


class Worker(Generic[ServerType]):
    """A crash, a hang or an exception in a call comes out as CaseFailed."""

    def __init__(
        self,
        server: ServerType,
        shared: Shared,
        variables: Mapping[str, str],
        libraries: Sequence[str],
        owner: Hashable = None,
    ) -> None:
        """`owner` is the key of `shared.loaded` for the user's code that it will run."""
        self._loaded = shared.loaded.setdefault(owner, {})
        self._shared, self._versions_sent = shared, 0
        self._template = templates.template_for(variables, libraries)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self.pid = self._template.fork(theirs)
            except templates.TemplateDied as death:
                raise CaseFailed("crashed", str(death)) from None
            self._connection = Connection(ours.detach())
        self._poller = select.poll()
        self._poller.register(self._connection, select.POLLIN)
        shared.live.add(self)
        shared.running.add(self)
        self._send(Start(server, templates.environment(variables), shared.folder))

    @property
    def is_alive(self) -> bool:
        return self in self._shared.live

    @property
    def has_answered(self) -> bool:
        """Or has died, so that `result` will not wait."""
        return not self.is_alive or bool(self._poller.poll(0)) or self._status()[:1] in ([], ["Z"])

    def _signal(self, number: signal.Signals) -> None:
        # The pid cannot be another process's, since the template has yet to reap it.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def _send(self, message: object) -> None:
        # If the worker is dead, `result` says how it died.
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def begin(
        self,
        method: Callable[Concatenate[ServerType, Arguments], object],
        *arguments: Arguments.args,
        **unused: Arguments.kwargs,
    ) -> None:
        """Starts a call beside whatever else is running. `result` waits for it."""
        shared = self._shared
        if self not in shared.running and self.is_alive:
            shared.running.add(self)
            self._signal(signal.SIGCONT)
        unsent = {path: shared.versions[path] for path in shared.version_log[self._versions_sent :]}
        self._versions_sent = len(shared.version_log)
        self._send(Request(method.__name__, arguments, unsent))

    def call(
        self,
        timeout: float,
        method: Callable[Concatenate[ServerType, Arguments], Result],
        *arguments: Arguments.args,
        **unused: Arguments.kwargs,
    ) -> Result:
        """The others are paused first, so that no thread of theirs takes a core from this one."""
        for other in self._shared.running - {self}:
            other._signal(signal.SIGSTOP)
        self._shared.running &= {self}
        self.begin(method, *arguments, **unused)
        result: Result = self.result(timeout)
        return result

    def result(self, timeout: float) -> Any:
        reply = self._receive(timeout)
        if not reply.is_usable:
            self.close()
        for path, digest in reply.newly_loaded.items():
            # If it has changed meanwhile, the first digest makes a later run see that.
            self._loaded.setdefault(path, digest)
        for path, version in reply.new_versions.items():
            self._shared.note_version(path, version)
        if reply.error:
            raise reply.error
        return reply.value

    def _receive(self, timeout: float) -> Reply:
        deadline = time.monotonic() + timeout
        while self.is_alive:
            if self._poller.poll(1000 * min(_POLL_SECONDS, timeout)):
                with contextlib.suppress(EOFError, ConnectionError):
                    reply: Reply = self._connection.recv()
                    return reply
                break
            # A child of the kernel's may hold the connection open after the worker has gone.
            if self._status()[:1] in ([], ["Z"]):
                break
            if time.monotonic() > deadline:
                self.close()
                raise CaseFailed("timeout", f"no answer in {timeout:g} s")
            with machine.running_on(machine.cpus()[-1:]):
                self._shared.on_wait()
        raise CaseFailed("crashed", describe_exit(self.close()))

    def _status(self) -> list[str]:
        """The fields of /proc/PID/stat that follow the name."""
        with contextlib.suppress(OSError):
            return Path(f"/proc/{self.pid}/stat").read_text("latin-1").rpartition(")")[2].split()
        return []

    def cpu_seconds(self) -> float:
        return sum(map(int, self._status()[11:15])) / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        """Without waiting, so that several can end at once. `close` must follow."""
        if self.is_alive:
            self._signal(signal.SIGKILL)

    def close(self) -> int:
        """Ends the process and its children, and gives its exit code."""
        code = -signal.SIGKILL.value
        if self.is_alive:
            self._shared.live.remove(self)
            self._shared.running.discard(self)
            with contextlib.suppress(templates.TemplateDied), self._connection:
                code, cpu_seconds = self._template.end(self.pid)
                self._shared.ended_cpu_seconds += cpu_seconds
        return code


def close_all(workers: Sequence[Worker[Any]]) -> None:
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.close()


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"the process exited with code {code}"
    hint = "; out of memory?" if -code == signal.SIGKILL else ""
    return f"{signal.strsignal(-code)} (signal {-code}){hint}"
