"""A damaged cache of compiled code is made again."""

import numba
import pytest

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
