"""How long an edit takes to be checked and stored, among 10,000 hours of overlapping turns.

The ledger is simulated in memory, as the review server holds it. The edits are real files.

    python -m benchmarks editing
"""

import tempfile
import time
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from benchmarks.rows import Row, at_most
from spkarchive.archive.edits import Edit, Span
from spkarchive.archive.labels import Labels
from spkarchive.archive.ledger import Ledger
from spkarchive.archive.matches import Matches
from spkarchive.identities.corrections import Editor
from spkarchive.identities.forgetting import plan_forgetting
from spkarchive.progress import SILENT

NEEDS_SHARED = False
HOURS, SPEAKERS, TURNS, VOICES, EDITS = 10_000, 30, 300, 50_000, 2000
"""Speakers and turns are per hour."""


def simulated(root: str) -> Labels:
    """Voices 1 and 2 speak in every fifth show, and one turn in five runs into the next."""
    rng = np.random.default_rng(0)
    ids = [f"show{hour}" for hour in range(HOURS)]
    edges = np.linspace(0, 360_000, TURNS + 1, dtype=np.int32)
    ends = edges[1:] + np.where(np.arange(TURNS) % 5, -20, 80)
    voices = rng.integers(3, VOICES, (HOURS, SPEAKERS))
    voices[::5, :2] = 1, 2
    ledger = Ledger.of(
        show=ids,
        summary=ids,
        speaker_show=np.repeat(np.arange(HOURS), SPEAKERS),
        seconds=np.full(voices.size, 3600 / SPEAKERS),
        voice=voices.ravel(),
        confidence=rng.uniform(0.8, 0.99, voices.size),
        turn_speaker=(SPEAKERS * np.arange(HOURS)[:, None] + np.arange(TURNS) % SPEAKERS).ravel(),
        turn_frames=np.tile(np.c_[edges[:-1], ends], (HOURS, 1)),
        next_voice=[VOICES],
    )
    shows = {
        show: SimpleNamespace(id=show, seconds=3600.0, choices={}, features_bytes=1) for show in ids
    }
    editor = Editor(Labels(SimpleNamespace(root=root, shows=shows), ledger, Matches(), []))
    spans = [[Span(ids[5 * n], 6000, 7000)] for n in range(EDITS)]
    editor.save(
        [Edit(action="assign", name=f"Name {n % 300}", spans=s) for n, s in enumerate(spans)]
    )
    return editor.labels


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as root:
        editor = Editor(simulated(root))
        editor.select("show0", speaker="S01")  # Fills what a server has cached.
        steps = {
            "assign a speaker": lambda: editor.assign("A", editor.select("show7", speaker="S02")),
            "name a voice by a sample": lambda: editor.name_voice(
                "B", "v0002", editor.select("show9", 10, 18)
            ),
            "name a voice of 2,000 shows": lambda: editor.name_voice("C", "v0001"),
            "merge": lambda: editor.merge(["v0003", "v0004"]),
            "undo": editor.undo,
        }
        for what, step in steps.items():
            started = time.perf_counter()
            step()
            seconds = time.perf_counter() - started
            yield at_most(f"{HOURS:,} h, {EDITS:,} edits: {what}", seconds, 0.5, "{:.2f} s")
        started = time.perf_counter()
        plan = plan_forgetting(editor.labels, "v0002", {}, SILENT)
        editor.save([tombstone] if (tombstone := plan.tombstone()) else [])
        took = f"{time.perf_counter() - started:.1f} s"
        yield Row(f"find and mark what `forget` erases: {len(plan.turns):,} turns", took)
        started = time.perf_counter()
        count = len(editor.labels.turns)
        yield Row(f"apply the edits to {count:,} turns", f"{time.perf_counter() - started:.1f} s")
