"""Frames are the same in memory and on disk, and those on disk take no memory."""

import numpy as np
import psutil
import pytest
from processes import wait_until

from spkarchive.core.features import frames as module
from spkarchive.core.features.frames import FrameBuffer


@pytest.mark.parametrize("memory_bytes", [1000, 10**6])
def test_frames_come_back_as_they_were_given(memory_bytes, monkeypatch):
    monkeypatch.setattr(module, "MEMORY_BYTES", memory_bytes)
    frames = np.random.default_rng(0).normal(size=(500, 2, 16)).astype(np.float16)
    buffer = FrameBuffer((2, 16))
    for part in np.split(frames, [0, 3, 100, 101, 495]):
        buffer.extend(part)
    found = buffer.array()
    assert found.flags.writeable  # Else every kernel would be compiled a second time.
    assert np.array_equal(found, frames)


def test_frames_on_disk_leave_memory_after_they_are_read(monkeypatch):
    monkeypatch.setattr(module, "MEMORY_BYTES", 1 << 20)
    process, buffer, part = psutil.Process(), FrameBuffer((16,)), np.ones((1 << 15, 16), np.float16)
    before = process.memory_info().rss
    for _ in range(64):
        buffer.extend(part)
    frames = buffer.array()
    assert frames.nbytes == 64 << 20 and frames.view(np.uint16).all()
    wait_until(lambda: process.memory_info().rss < before + (16 << 20))
    assert frames.view(np.uint16).all()
