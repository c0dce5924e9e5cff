"""A damaged cache of compiled code is made again."""

import subprocess
import sys

import numba
import numpy as np
import pytest

from spkarchive.core.features.frontend import as_float16
from spkarchive.core.jit import kernel


def double(x):
    return 2 * x


def flip_a_middle_byte(content):
    at = len(content) // 2
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda content: b"", flip_a_middle_byte], ids=["empty", "flip"])
def test_a_damaged_cache_is_rebuilt(suffix, damage, tmp_path, monkeypatch):
    def is_loaded_from_cache():
        compiled = kernel(double)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert not is_loaded_from_cache()
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert not is_loaded_from_cache()
    assert is_loaded_from_cache()


def test_cached_code_runs_without_the_compiler():
    script = (
        "import sys, numpy; from spkarchive.core.features.frontend import as_float16;"
        "print(as_float16(numpy.ones(1, 'f4')), 'numba.np.linalg' in sys.modules)"
    )
    as_float16(np.ones(1, "f4"))
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1.] False\n"
