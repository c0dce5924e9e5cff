"""Stored transcripts and their full-text index.

The data of an attached file is one SQLite database with the words of some shows, cut into
passages. An FTS5 index finds the passages that hold a phrase. A database is built and read in
memory, so it works from S3 and from read-only disks, and erasing leaves no free pages behind.
"""

import math
import sqlite3
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import repeat
from typing import NamedTuple

import numpy as np

from spkarchive.archive.attachments import Header, read_file, sources_of, write_file
from spkarchive.archive.catalog import Show, reading_in
from spkarchive.archive.edits import Edit, Frames, forgotten_spans
from spkarchive.core.words import MAX_SENTENCE_WORDS, Words, terms
from spkarchive.errors import UserError
from spkarchive.storage.files import key_of
from spkarchive.wording import some

WORDS_PER_FILE = 1_000_000
"""About 100 hours of talk, and 10 MB."""
SHOWS_PER_FILE = 1000
PASSAGE_WORDS = 64
"""A passage runs on from here to the end of a sentence. A search unpacks one for each hit."""
READING_THREADS = 4
MAX_PHRASE_TERMS = 100
MAX_FOUND_PASSAGES = 100_000
"""Of the commonest word, these hold some 280,000 sentences, whose report takes 1 GB."""
INDEXED_TERMS = 8
"""The index holds this much of the next passage too, and is asked for this much of a phrase."""
NO_WORDS = "the archive has no words: `spkarchive attach transcripts` adds some"

# `terms` has already split and folded the text, which the ascii tokenizer leaves as it is.
_SCHEMA = """
    CREATE TABLE shows (show TEXT PRIMARY KEY, first INTEGER, count INTEGER);
    CREATE TABLE passages (id INTEGER PRIMARY KEY, words BLOB);
    CREATE VIRTUAL TABLE search USING fts5(terms, content='', columnsize=0, tokenize='ascii');
"""


class PhraseMatch(NamedTuple):
    words: Words
    """The passage."""
    rows: slice
    """The words in it that match."""


def write_transcripts(
    root: str, name: str, shows: Mapping[str, Words], forgotten: Mapping[str, Frames]
) -> None:
    """Store the words of `shows`, less those that are `forgotten`. Both go by show id."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        first = 0
        for show, words in shows.items():
            passages = list(_passages(words.without(forgotten.get(show, []))))
            indexed = [terms(" ".join(passage.text)) for passage in passages] + [[]]
            database.execute("INSERT INTO shows VALUES (?, ?, ?)", (show, first, len(passages)))
            for number, passage in enumerate(passages):
                text = " ".join(indexed[number] + indexed[number + 1][:INDEXED_TERMS])
                row = first + number
                database.execute("INSERT INTO passages VALUES (?, ?)", (row, _packed(passage)))
                database.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (row, text))
            first += len(passages)
        database.executescript("INSERT INTO search (search) VALUES ('optimize'); VACUUM")
        erased = {show: erasure_key(forgotten, show) for show in shows}
        write_file(root, name, Header("transcripts", erased), database.serialize())


def erasure_key(forgotten: Mapping[str, Frames], show: str) -> str:
    return key_of(forgotten[show]) if show in forgotten else ""


def transcripts_in(data: bytes, shows: Collection[str]) -> dict[str, Words]:
    """The words of those of `shows` that a file's data holds."""
    with _opened(data) as database:
        return {
            show: Words.joined([*map(_unpacked, _blobs(database, passages.start, passages.stop))])
            for show, passages in _passages_by_show(database).items()
            if show in shows
        }


class Transcripts:
    """Each show's words, from the last transcript attached for the channel that it is read on."""

    def __init__(self, root: str, edits: Sequence[Edit], shows: Mapping[str, Show]) -> None:
        self._root = root
        # `forget` may have been stopped before it had rewritten the files.
        self._forgotten = forgotten_spans(edits)
        self.file_of: dict[str, str] = {}
        """By show id."""
        self._elsewhere: set[str] = set()
        """The shows that have a transcript of another channel or track."""
        for source in sources_of(edits, "transcripts"):
            for name, show in ((name, one) for name, ids in source.files.items() for one in ids):
                reading = tuple(source.readings.get(show, (None, None)))
                if show in shows and reading != reading_in(shows[show].choices):
                    self._elsewhere.add(show)
                else:
                    self.file_of[show] = name
        self._latest = "", b""

    def note_other_channels(self, note: Callable[[str], None]) -> None:
        if shows := self._elsewhere - self.file_of.keys():
            note(
                f"no words for {some(shows)}: the transcript was attached for another channel or "
                "audio track. If it fits this one too, attach it again"
            )

    def words(self, show: str) -> Words:
        """Empty for a show without a transcript."""
        if (name := self.file_of.get(show)) is None:
            return Words.joined([])
        if (latest := self._latest)[0] != name:
            latest = self._latest = name, read_file(self._root, name)[1]
        words = transcripts_in(latest[1], [show]).get(show, Words.joined([]))
        return words.without(self._forgotten.get(show, []))

    def search(
        self, phrase: Sequence[str], shows: Sequence[str]
    ) -> Iterator[tuple[str, PhraseMatch]]:
        """Each occurrence of these `terms` with its show. Too many are refused at once."""
        by_file, passages = defaultdict(list), []
        for show in shows:
            by_file[self.file_of[show]].append(show)
        with ThreadPoolExecutor(READING_THREADS) as pool:
            for found in pool.map(self._passages_with, repeat(phrase), by_file, by_file.values()):
                passages += found
                if len(passages) > MAX_FOUND_PASSAGES:
                    pool.shutdown(cancel_futures=True)
                    raise UserError(
                        f"{' '.join(phrase)!r} is in more than {MAX_FOUND_PASSAGES:,} passages: "
                        "add a word, or narrow the search with --limit, --since or --until"
                    )
        for show, blobs in passages:
            own, *following = (_unpacked(b).without(self._forgotten.get(show, [])) for b in blobs)
            words = Words.joined([own, *following]) if following else own
            for rows in words.matches(phrase):
                if rows.start < len(own):
                    yield show, PhraseMatch(words, rows)

    def _passages_with(
        self, phrase: Sequence[str], name: str, shows: Sequence[str]
    ) -> list[tuple[str, list[bytes]]]:
        """Each passage of a file in which the phrase may start; with those where it may end."""
        query = '"' + " ".join(phrase[:INDEXED_TERMS]) + '"'  # No term holds a quote.
        reach, passages = 1 + math.ceil((len(phrase) - 1) / PASSAGE_WORDS), []
        with _opened(read_file(self._root, name)[1]) as database:
            rows = database.execute("SELECT rowid FROM search WHERE search MATCH ?", (query,))
            found = sorted(row for (row,) in rows)
            own = _passages_by_show(database) if found else {}
            for show in filter(own.__contains__, shows):
                first, stop = own[show].start, own[show].stop
                for row in found[bisect_left(found, first) : bisect_left(found, stop)]:
                    passages.append((show, _blobs(database, row, min(row + reach, stop))))
        return passages


@contextmanager
def _opened(data: bytes) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(data)
        yield database


def _passages_by_show(database: sqlite3.Connection) -> dict[str, range]:
    rows = database.execute("SELECT show, first, count FROM shows")
    return {show: range(first, first + count) for show, first, count in rows}


def _blobs(database: sqlite3.Connection, first: int, stop: int) -> list[bytes]:
    query = "SELECT words FROM passages WHERE id >= ? AND id < ? ORDER BY id"
    return [blob for (blob,) in database.execute(query, (first, stop))]


def _passages(words: Words) -> Iterator[Words]:
    first = 0
    while first < len(words):
        last = min(first + PASSAGE_WORDS, len(words)) - 1
        while last < first + PASSAGE_WORDS + MAX_SENTENCE_WORDS and not words.ends_sentence(last):
            last += 1
        yield words[first : last + 1]
        first = last + 1


def _packed(words: Words) -> bytes:
    """zlib of: the words between spaces, a zero byte, and int32 steps from time to time.

    The steps' bytes are grouped by significance, since most of the high ones are zero.
    """
    steps = np.diff(np.c_[words.start, words.end].ravel(), prepend=0).astype("<i4")
    planes = steps.view(np.uint8).reshape(-1, 4).T.tobytes()
    return zlib.compress(" ".join(words.text).encode() + b"\0" + planes, 1)


def _unpacked(blob: bytes) -> Words:
    text, _, planes = zlib.decompress(blob).partition(b"\0")
    steps = np.frombuffer(planes, np.uint8).reshape(4, -1).T.copy().view("<i4")
    times = steps.cumsum(dtype=np.int32)
    return Words(text.decode().split(" "), times[::2], times[1::2])
