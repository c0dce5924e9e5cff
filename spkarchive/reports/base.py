"""What every job returns."""

from abc import abstractmethod

from pydantic import BaseModel, ConfigDict


class Entry(BaseModel):
    """A report, or any part of one."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Report(Entry):
    """The result of a job. `--json` prints its fields; otherwise the terminal gets `render()`."""

    @abstractmethod
    def render(self) -> str: ...

    def exit_status(self) -> int:
        return 0
