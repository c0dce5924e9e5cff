"""Voice ids and names. Readers of results need these, so no scorer is imported."""

import re
import unicodedata
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

NO_VOICE = 0
UNNAMED = -1
MAX_CONFIDENCE = 0.99
"""The highest confidence of a suggestion. Confirmed speech has 1."""

SUGGESTED = "?"
"""Follows a name that nobody has confirmed, where a format has no place for a confidence."""

LONGEST_NAME = 200


def voice_id(voice: int) -> str:
    return f"v{voice:04d}"


def voice_number(text: str) -> int | None:
    """None unless `text` is a voice id."""
    found = re.fullmatch(r"[vV]([0-9]{1,9})", text.strip())
    return int(found[1]) if found else None


def is_anonymous(label: str) -> bool:
    """Whether a label only numbers a speaker within one show, as diarizers do: S01, SPEAKER_00."""
    return bool(re.fullmatch(r"(.+_)?S\d{2,}|(?i:speaker|spkr?)[ _#-]?\d{1,2}", label))


def merit(seconds: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """Ranks speakers as examples of their voice: seconds * link confidence ** 4."""
    return seconds * confidences**4


def overlap_ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of spans (..., 2): 1 if equal, negative if they lie apart."""
    shared = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    return shared / (np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0]))


def plain_name(text: str) -> str:
    """With accents composed, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Equal for spellings that differ only in case, or as a name does once it is in an RTTM."""
    return plain_name(name.replace("_", " ")).casefold()


def tidy_name(text: str) -> str:
    """Raises `ValueError` for what cannot be enrolled."""
    name = plain_name(text)
    if not name.strip("_ "):
        raise ValueError("the name is empty")
    if len(name) > LONGEST_NAME:
        raise ValueError(f"a name has at most {LONGEST_NAME} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise ValueError(f"the name {name!a} holds a control character, or is not UTF-8")
    return name


Name = Annotated[str, AfterValidator(tidy_name)]
