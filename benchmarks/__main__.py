"""Measures speed, memory and accuracy against their targets, and prints one table for each part.

    python -m benchmarks [PART...]

Run it while nothing else does. The exit status is 1 if a target is missed. A part is a module here
with a function `rows`. Most need the corpus and the peers in ../shared, and are skipped without.
"""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from benchmarks.material import SHARED
from benchmarks.rows import Row


def main(names: list[str]) -> None:
    found = (m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__")
    modules = {name: import_module(f"benchmarks.{name}") for name in found}
    parts = {name: module for name, module in modules.items() if hasattr(module, "rows")}
    if unknown := set(names) - parts.keys():
        sys.exit(f"no such part: {', '.join(sorted(unknown))}; there are {', '.join(parts)}")
    missed = []
    for name in names or parts:
        print(f"\n## {name}\n", flush=True)
        if getattr(parts[name], "NEEDS_SHARED", True) and not SHARED.is_dir():
            print("Skipped: needs the corpus in ../shared.")
            continue
        print("| what | measured | target |\n|---|---|---|")
        for row in (Row(*cells) for cells in parts[name].rows()):
            mark = "MISSED: " if row.missed else ""
            print(f"| {row.what} | {row.measured} | {mark}{row.target} |", flush=True)
            if row.missed:
                missed.append(f"{name}: {row.what}: {row.measured}, against {row.target}")
    if missed:
        sys.exit("\n  ".join(["\nMissed targets:", *missed]))
    print("\nNo target is missed.")


if __name__ == "__main__":
    main(sys.argv[1:])
