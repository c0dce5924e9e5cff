"""A campaign's finished steps, stored so that a rerun does only what has changed."""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

import spkarchive
from spkarchive.core.models.model import Model
from spkarchive.progress import Progress
from spkarchive.storage.files import key_of, read_bytes, remove, sizes_in, write_bytes
from spkarchive.wording import printable

Result = TypeVar("Result")

KEPT_RUNS = 3
"""So a system that is left out for a run or two need not be trained again."""
_RUNS = TypeAdapter(list[list[str]])
_FOLDERS = ("work", "decoded")
_STORED = re.compile(r"(work/[a-z]+/|decoded/[0-9a-f]{32}-)[0-9a-f]{12}(-partial)?(\.\w+)+")
"""The names that a campaign gives. No other file is removed."""


@dataclass
class RecordingProgress(Progress):
    """Passes everything on, and keeps the warnings for the report. Each is shown once."""

    shown: Progress
    warnings: list[str] = field(default_factory=list)

    def stage(self, title: str, total: float | None = None) -> None:
        self.shown.stage(title, total)

    def advance(self, units: float = 1, audio_seconds: float = 0) -> None:
        self.shown.advance(units, audio_seconds)

    def note(self, text: str) -> None:
        self.shown.note(text)

    def warn(self, text: str) -> None:
        if printable(text) not in self.warnings:
            self.shown.warn(text)
        self.warnings.append(printable(text))


@dataclass(frozen=True)
class Work:
    """Each result is one JSON file, named by a hash of the code and of all that it depends on."""

    output: str
    """The campaign's folder."""
    progress: RecordingProgress
    _used: set[str] = field(default_factory=set)

    @property
    def folder(self) -> str:
        return f"{self.output}/work"

    def location(self, step: str, inputs: Any, suffix: str = ".json") -> str:
        self.keep([location := f"{self.folder}/{step}/{key_of(_package_key(), inputs)}{suffix}"])
        return location

    def keep(self, locations: Iterable[str]) -> None:
        """Count these files among those that this run uses."""
        self._used.update(location.removeprefix(f"{self.output}/") for location in locations)

    def prune(self) -> None:
        """Remove the stored work that none of the last finished runs used. This run is one."""
        runs = [sorted(filter(_STORED.fullmatch, self._used))]
        with suppress(ValidationError):
            runs += _RUNS.validate_json(read_bytes(f"{self.folder}/runs.json") or b"")
        runs = runs[:KEPT_RUNS]
        write_bytes(f"{self.folder}/runs.json", _RUNS.dump_json(runs))
        stored = {f"{top}/{name}" for top in _FOLDERS for name in sizes_in(f"{self.output}/{top}")}
        for name in filter(_STORED.fullmatch, stored.difference(*runs)):
            remove(f"{self.output}/{name}")

    def read(self, kind: type[Result], step: str, inputs: Any) -> Result | None:
        """The stored result, whose warnings are given again; None if it is absent or damaged."""
        with suppress(ValidationError):
            stored = read_bytes(self.location(step, inputs)) or b""
            result, warnings = _adapter(kind).validate_json(stored)
            for warning in warnings:
                self.progress.warn(warning)
            return result
        return None

    def write(
        self, kind: type[Result], step: str, inputs: Any, result: Result, *warnings: str
    ) -> None:
        content = _adapter(kind).dump_json((result, list(warnings)))
        write_bytes(self.location(step, inputs), content, durable=False)

    def result(
        self,
        kind: type[Result],
        step: str,
        inputs: Any,
        compute: Callable[[], Result],
        redo: bool = False,
    ) -> Result:
        """The stored result of `compute`, or else a new one, which is stored."""
        if redo or (result := self.read(kind, step, inputs)) is None:
            earlier = len(self.progress.warnings)
            result = compute()
            self.write(kind, step, inputs, result, *self.progress.warnings[earlier:])
        return result


def model_inputs(model: Model) -> list[str]:
    """The model's key, and those of its plugs' modules: editing one makes the work stale."""
    names = [model.parameters.scorer_plug, model.parameters.segmenter_plug]
    names.append(getattr(model.network, "name", None))
    modules = (sys.modules.get(name.partition(":")[0]) for name in names if name)
    files = (getattr(module, "__file__", None) for module in modules)
    return [model.key, *(_files_key([Path(file)]) for file in files if file)]


def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(tuple[kind, list[str]])


@cache
def _package_key() -> str:
    """A hash of the source, since a researcher edits the code without changing its version."""
    return _files_key(sorted(Path(spkarchive.__file__).parent.rglob("*.py")))


def _files_key(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
