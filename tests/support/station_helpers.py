"""A logger's archive, cut from the sample, whose true turns and words are known."""

from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from people_helpers import RATE, Desk, samples_of

LOGGER_RATE = 22050


class LoggerFile(NamedTuple):
    """Seconds of one of the sample's shows."""

    id: str
    source: str
    start: float
    end: float


# The first cut falls within John's report. The third file has the first one's bytes, and so is a
# second airing. The headlines from 66 s of the evening air again at the end of the undated file.
FILES = (
    LoggerFile("2024-03-30_235930", "morning", 0, 30),
    LoggerFile("2024-03-31_000000", "morning", 30, 89),
    LoggerFile("2024-04-02_120000", "morning", 0, 30),
    LoggerFile("2024-04-01", "evening", 0, 83),
    LoggerFile("tape", "interview", 0, 48),
    LoggerFile("tape", "evening", 65.9, 83),
)
NIGHT, MORNING, _, EVENING, TAPE, _ = (file.id for file in FILES)

SCHEDULE = """title,date,start,end,presenter
Night Desk,2024-03-30,23:00,00:00:20,
Weather,2024-03-31,00:00:20,01:00,
Second Hearing,2024-04-02,12:00,13:00,
"""
PEOPLE = """name,aliases,party,gender
Johnny,John,Green,
ljspeech,LJ,=Red,non-binary
"""


def record_logger(sample, folder):
    """Stereo files at `LOGGER_RATE`, whose right channel is half as loud as the left."""
    folder.mkdir(parents=True)
    for name in {file.id for file in FILES}:
        parts = [
            samples_of(sample / "shows" / f"{source}.opus")[int(start * RATE) : int(end * RATE)]
            for own, source, start, end in FILES
            if own == name
        ]
        left = 0.9 * soxr.resample(np.concatenate(parts), RATE, LOGGER_RATE)
        soundfile.write(folder / f"{name}.wav", np.c_[left, left / 2], LOGGER_RATE, "PCM_16")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def attach(desk: Desk, kind, path, text=None, *flags, status=0):
    return desk("attach", kind, path if text is None else write(path, text), *flags, status=status)


def sums(desk: Desk, key, *arguments):
    """Seconds by one field of the rows of `find --by`."""
    totals = {}
    for row in desk("find", *arguments)["airtime"]:
        totals[row[key]] = totals.get(row[key], 0) + row["seconds"]
    return totals
