"""The reports that were written from an archive, so that erasing can reach their pages too."""

import json
from typing import Any

from spkarchive.storage.files import DamagedStore, key_of, read_bytes, sizes_in, write_bytes

REPORTS_FOLDER = "reports"


def record_report(root: str, options: dict[str, Any]) -> None:
    """Keep the settings of a report, one file for each `output` folder. Takes no lease."""
    location = f"{root}/{REPORTS_FOLDER}/{key_of(options['output'])}.json"
    if read_bytes(location) != (content := json.dumps(options, indent=1).encode()):
        write_bytes(location, content)


def known_reports(root: str) -> dict[str, dict[str, Any]]:
    """The settings of each report, by its folder."""
    reports = {}
    for name in sorted(sizes_in(folder := f"{root.rstrip('/')}/{REPORTS_FOLDER}")):
        if name.endswith(".json") and not name.startswith("."):
            try:
                options = json.loads(read_bytes(f"{folder}/{name}") or b"")
                reports[options["output"]] = options
            except (ValueError, KeyError, TypeError):
                raise DamagedStore.at(
                    f"{folder}/{name}", "delete it, and run `spkarchive report` again"
                ) from None
    return reports
