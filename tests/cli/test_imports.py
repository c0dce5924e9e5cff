"""Importing numba and SciPy takes longer than all else that a command which only reads does."""

import subprocess
import sys


def test_commands_that_only_read_an_archive_import_no_numerical_code():
    names = ("attach", "export", "find", "fix", "repeats", "report", "review", "status", "voices")
    modules = ", ".join(f"spkarchive.commands.{name}" for name in names)
    code = f"import sys, {modules}; print(*{{'numba', 'scipy', 'distributed'}} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_progress_comes_with_the_package():
    subprocess.run(
        [sys.executable, "-c", "import spkarchive; spkarchive.progress.Progress"], check=True
    )
