"""What `index --dry-run` foresees."""

from spkarchive.reports.base import Entry
from spkarchive.reports.wording import Printable, counted, duration


class Plan(Entry):
    files: list[Printable]
    """Those that would be read, in order. Some may prove to be moved, or copies."""
    redo: int
    """Shows that would be redone for another model or other settings."""
    hours: float
    """Of audio in both, estimated from the headers of a sample."""
    core_seconds: float | None
    """To diarize it, from a trial on this machine; null if no file could be read."""
    disk_bytes: int
    """What the new files would add to the archive."""
    workers_checked: bool
    """Whether a worker of the given cluster has proved to have this version and see the audio."""

    def render(self, unchanged: int, most: int) -> str:
        lines = [f"  {path}" for path in self.files[:most]]
        if len(self.files) > most:
            lines.append(f"  and {len(self.files) - most:,} more, which --json lists")
        redo = f" and redo {counted(self.redo, 'show')}" if self.redo else ""
        reading = f"A run would read {counted(len(self.files), 'file')}{redo}"
        lines.insert(0, f"{reading}; {unchanged:,} unchanged.")
        if self.hours:
            cost = f", {duration(self.core_seconds)} of core time" if self.core_seconds else ""
            disk = f"{self.disk_bytes / 1e6:,.0f} MB of disk"
            lines.append(f"Estimated: {duration(self.hours * 3600)} of audio{cost}, {disk}.")
        if self.workers_checked:
            lines.append("The cluster's workers have this version and see the files.")
        return "\n".join([*lines, "Nothing was written."])
