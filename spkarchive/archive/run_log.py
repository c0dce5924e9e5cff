"""The logs that runs of `index` leave in an archive."""

from datetime import datetime

from spkarchive.logs import RecentRecords
from spkarchive.storage.files import remove, sizes_in, write_bytes

LOGS_FOLDER = "logs"
MAX_LOGS = 100


def log_name(started: datetime) -> str:
    """The log of the run that started at that time in UTC, within the archive."""
    return f"{LOGS_FOLDER}/{started:%Y%m%dT%H%M%S.%f}Z.log"


class RunLog(RecentRecords):
    """One run's log. It is written whole at each commit, since S3 cannot append."""

    def __init__(self, root: str, started: datetime) -> None:
        super().__init__()
        self._root = root
        self.file = log_name(started)

    def save(self) -> None:
        write_bytes(f"{self._root}/{self.file}", self.content(), durable=False)

    def remove_oldest(self) -> None:
        folder = f"{self._root}/{LOGS_FOLDER}"
        for name in sorted(name for name in sizes_in(folder) if name.endswith("Z.log"))[:-MAX_LOGS]:
            remove(f"{folder}/{name}")
