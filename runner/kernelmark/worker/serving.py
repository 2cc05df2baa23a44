"""A worker's side of the protocol: it holds one server object, and calls its methods on request."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernelmark.model.errors import CaseFailed, Unavailable
from kernelmark.worker import file_versions, user_code
from kernelmark.worker.file_versions import Loaded, Versions


class Server:
    def is_usable(self) -> bool:
        """Asked after an exception."""
        return True


@dataclass(frozen=True)
class Start:
    """The first message. A template is older than the run, so a worker is told where it is."""

    server: Server
    variables: Mapping[str, str]
    folder: Path


class Request(NamedTuple):
    method: str
    arguments: tuple[object, ...]
    new_versions: Versions  # That other workers have read since this one's last request.


class Reply(NamedTuple):
    value: object
    error: CaseFailed | Unavailable | None
    is_usable: bool
    new_versions: Versions
    newly_loaded: Loaded


def _handle(server: Server, request: Request) -> Reply:
    file_versions.adopt(request.new_versions)
    error: CaseFailed | Unavailable
    try:
        value = getattr(server, request.method)(*request.arguments)
        return Reply(value, None, True, *file_versions.take_new())
    except (CaseFailed, Unavailable) as raised:
        error = raised.with_traceback(None)
    except BaseException as raised:
        # As text, since the supervisor must not import the class of a user's exception.
        error = CaseFailed("error", user_code.describe_error(raised))
    return Reply(None, error, server.is_usable(), *file_versions.take_new())


def serve(connection: Connection) -> None:
    try:
        start: Start = connection.recv()
        for name in os.environ.keys() - start.variables.keys():
            del os.environ[name]
        os.environ.update(start.variables.items() - os.environ.items())
        os.chdir(start.folder)
        importlib.invalidate_caches()
        sys.path_importer_cache.clear()
        # Or every worker of a template would draw the same numbers.
        np.random.seed()
        while True:
            connection.send(_handle(start.server, connection.recv()))
    except (EOFError, ConnectionError):
        return
