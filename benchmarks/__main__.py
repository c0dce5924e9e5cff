"""Measures speed, memory and accuracy against their targets, and prints one table for each part.

    python -m benchmarks [PART...]

Run it while nothing else does. Most parts need the corpus and the peers in ../shared.
"""

import sys
from importlib import import_module

from benchmarks.material import SHARED

NEEDS_SHARED = {
    "indexing": True,
    "accuracy": True,
    "channels": True,
    "crowding": True,
    "training": True,
    "interviews": True,
    "commands": True,
    "decoding": False,
    "scoring": False,
    "operations": False,
    "archive_scale": False,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - NEEDS_SHARED.keys():
        sys.exit(f"no such part: {', '.join(sorted(unknown))}; there are {', '.join(NEEDS_SHARED)}")
    for name in names or NEEDS_SHARED:
        print(f"\n## {name}\n", flush=True)
        if NEEDS_SHARED[name] and not SHARED.is_dir():
            print("Skipped: needs the corpus in ../shared.")
            continue
        print("| what | measured | target |\n|---|---|---|")
        for row in import_module(f"benchmarks.{name}").rows():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
