"""Timed words: their spelling for search, their sentences, and the turn that each falls in."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spkarchive.core.features.frames import FRAME_RATE, ranges

SENTENCE_PAUSE_FRAMES = 2 * FRAME_RATE
"""A longer pause ends a sentence, punctuated or not."""
MAX_SENTENCE_WORDS = 60
MAX_STRAY_FRAMES = FRAME_RATE
"""A word outside all turns goes to the nearest one, if that is at most this far."""
NO_TURN = -1

_SENTENCE_END = re.compile(r"[.!?…\u3002\uff01\uff1f\u061f\u0964][\"'»”\u2019)\]]*$")
_ABBREVIATION = re.compile(
    r"(?:[A-Z]\.)+|(?:Mr|Mrs|Ms|Dr|St|Prof|Sr|Sra|Mme|Mlle|Hr|Fr|Nr|bzw|ca|vs|z|e\.g|i\.e)\."
)
_GERMAN_ORDINAL = re.compile(r"(?i)(?:am|im|vom|zum|zur|de[mnrs]|das|die) \d+\.")
_ACCENTS = re.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\ufe00-\ufe0f]")
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
"""Scripts without spaces between words: Thai, Lao, Burmese, Khmer, kana and Han."""
UNDECOMPOSED = {
    **{"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i"},
    **{"æ": "ae", "œ": "oe", "þ": "th"},
}
"""Letters that Unicode's decomposition leaves, as people type them on a plain keyboard."""


class _Folding(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", chr(code)).casefold())
        plain = unicodedata.normalize("NFC", plain.translate(str.maketrans(UNDECOMPOSED)))
        self[code] = "".join(map(self._in_term, plain))
        return self[code]

    @staticmethod
    def _in_term(character: str) -> str:
        category = unicodedata.category(character)
        if category[0] not in "LMN" or character == "\N{MODIFIER LETTER APOSTROPHE}":
            return "" if category == "Cf" else " "  # A soft hyphen does not split a word.
        return f" {character} " if _UNSPACED.match(character) else character


_FOLDING = _Folding({ord("\n"): "\n"})


def terms(text: str) -> list[str]:
    """The words of `text` without case, accents or punctuation.

    In scripts without spaces each character is a term, so that any run of them is a phrase.
    """
    return unicodedata.normalize("NFC", text).translate(_FOLDING).split()


def person_key(name: str) -> str:
    """Equal for `Hélène Durand`, `helene_durand` and `DURAND, Hélène`."""
    family, _, given = name.partition(",")
    return " ".join(terms(f"{given} {family}")) or name


@dataclass(frozen=True)
class Words:
    """Words as written, with their punctuation and no white space, in NFC. Times are frames."""

    text: list[str]
    start: np.ndarray
    end: np.ndarray

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        text = self.text[rows] if isinstance(rows, slice) else [self.text[n] for n in rows.tolist()]
        return type(self)(text, self.start[rows], self.end[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        none = np.zeros(0, np.int32)
        return cls(
            [word for part in parts for word in part.text],
            np.concatenate([none, *(part.start for part in parts)]),
            np.concatenate([none, *(part.end for part in parts)]),
        )

    def without(self, spans: Sequence[Sequence[int]]) -> Self:
        """Without the words that touch any of the spans, each of which starts (start, end).

        Words' times are rough, so a sentence that is mostly within the spans also loses what
        strays just outside them.
        """
        if not spans:
            return self
        inside, near = np.zeros((2, len(self)), bool)
        for start, end, *_ in spans:
            gap = np.maximum(start - self.end, self.start - end)
            inside |= gap < 0
            near |= gap <= MAX_STRAY_FRAMES
        if not inside.any():
            return self
        for sentence in self.sentences():
            if 2 * inside[sentence].sum() > sentence.stop - sentence.start:
                inside[sentence] = near[sentence]
        return self[np.flatnonzero(~inside)]

    @cached_property
    def _before_pauses(self) -> set[int]:
        """The last word, and each that a long pause follows."""
        pauses = self.start[1:] - self.end[:-1] > SENTENCE_PAUSE_FRAMES
        return {len(self.text) - 1, *pauses.nonzero()[0].tolist()}

    def ends_sentence(self, word: int) -> bool:
        text = self.text[word]
        if not text[-1].isalnum() and _SENTENCE_END.search(text):
            is_ordinal = _GERMAN_ORDINAL.fullmatch(" ".join(self.text[max(word - 1, 0) : word + 1]))
            return not (is_ordinal or _ABBREVIATION.fullmatch(text)) or word in self._before_pauses
        return word in self._before_pauses

    def sentences(self, max_words: int = MAX_SENTENCE_WORDS) -> Iterator[slice]:
        first = 0
        for word in range(len(self)):
            if word + 1 - first == max_words or self.ends_sentence(word):
                yield slice(first, word + 1)
                first = word + 1

    def sentence_around(self, match: slice) -> slice:
        first, last, reach = match.start, match.stop - 1, MAX_SENTENCE_WORDS // 2
        while first > max(0, match.start - reach) and not self.ends_sentence(first - 1):
            first -= 1
        while last < match.stop + reach and not self.ends_sentence(last):
            last += 1
        return slice(first, last + 1)

    def matches(self, phrase: Sequence[str]) -> Iterator[slice]:
        """The words of each occurrence of these `terms` in a row."""
        folded = "\n".join(self.text).translate(_FOLDING)
        first, *rest = map(re.escape, phrase)
        # The first term leads the pattern, since `re` then finds it by a fast scan.
        further = "".join(rf"[ \n]+{term}" for term in rest)
        pattern = rf"{first}(?<![^ \n]{first})(?=({further})(?![^ \n]))"
        for found in re.finditer(pattern, folded):
            word = folded.count("\n", 0, found.start())
            yield slice(word, word + found[1].count("\n") + 1)


def turn_of_words(words: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """For each word, the turn that shares most time with it, or the nearest; or NO_TURN.

    Both are (n, 2) starts and ends. Where a short turn lies within a long one, the long one
    keeps the words, since a recogniser follows the speaker who holds the floor.
    """
    order = np.argsort(words[:, 0], kind="stable")
    starts, latest_ends = words[order, 0], np.maximum.accumulate(words[order, 1])
    firsts = np.searchsorted(latest_ends, turns[:, 0] - MAX_STRAY_FRAMES)
    counts = np.searchsorted(starts, turns[:, 1] + MAX_STRAY_FRAMES, "right") - firsts
    near = np.flatnonzero(counts > 0)
    turn, word = np.repeat(near, counts[near]), order[ranges(firsts[near], counts[near])]
    (start, end), own = turns[turn].T, words[word].T
    shared = np.minimum(own[1], end) - np.maximum(own[0], start)  # Below 0, it is a gap.
    ranked = np.lexsort((start - end, -shared, word))
    best = ranked[np.diff(word[ranked], prepend=-1) > 0]
    owners = np.full(len(words), NO_TURN)
    owners[word[best]] = np.where(shared[best] >= -MAX_STRAY_FRAMES, turn[best], NO_TURN)
    return owners
