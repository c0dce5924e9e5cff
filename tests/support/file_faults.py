"""An I/O error or a kill at the nth operation of this process on an archive or its audio."""

import builtins
import errno
import io
import os
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

_OPERATIONS = [(os, name) for name in ("stat", "scandir", "replace", "rename", "unlink", "remove")]
_OPERATIONS += [(io, "open"), (builtins, "open")]
_CHANGES = ("replace", "rename", "unlink", "remove")


class Killed(BaseException):
    """From here on, no file operation of the command takes effect, as if its process were gone."""


@dataclass
class Fault:
    kind: str = "none"
    """`error` fails one operation of any kind. `kill` counts only those that change a file."""
    at: int = 0
    operations: int = 0
    changes: int = 0
    struck: str = ""

    def meet(self, operation, path):
        if self.kind == "kill" and self.struck:
            raise Killed
        count = self.changes if self.kind == "kill" else self.operations
        self.operations += 1
        self.changes += operation in _CHANGES
        if count == self.at and (self.kind == "error" or self.changes > count):
            if self.kind != "none":
                self.struck = f"{operation} {path}"
            if self.kind == "kill":
                raise Killed
            if self.kind == "error":
                raise OSError(errno.EIO, os.strerror(errno.EIO), path)


@contextmanager
def faulty(fault, archive, audio):
    """The lease is left alone: a thread renews it, and a dead process's is taken over at once."""

    def guarded(name, function):
        def operation(path, *args, **kwargs):
            text = "" if isinstance(path, int) else os.fsdecode(path)
            if text.startswith((f"{archive}/", str(audio))) and f"{archive}/lock" not in text:
                fault.meet(name, text)
            return function(path, *args, **kwargs)

        return operation

    with pytest.MonkeyPatch.context() as patch:
        for module, name in _OPERATIONS:
            patch.setattr(module, name, guarded(name, getattr(module, name)))
        yield fault
