"""What tracking found: the stretches of speech that pass for a name, and by which settings."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spkarchive.archive import spares
from spkarchive.archive.ledger import VOICES_FOLDER
from spkarchive.core.models.classes import SPACES
from spkarchive.core.models.statistics import Statistics
from spkarchive.storage.files import ZIPPED, DamagedStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store

if TYPE_CHECKING:
    from spkarchive.core.recognition.voiceprint import Voiceprint

MATCHES_NAME = f"{VOICES_FOLDER}/matches{ZIPPED}"
_RESULTS = (
    Variable("show", ("show",), "string", "The id of a show."),
    Variable("show_key", ("show",), "string", "Names the summary and settings it was tracked by."),
    Variable("name", ("name",), "string", "A name."),
    Variable("name_key", ("name",), "string", "Names the speech and model behind its voiceprint."),
    Variable("found", ("match", "field"), "int32", "Show, start frame, end frame and name."),
    Variable("confidence", ("match",), "float32", "That the speech is that person's."),
    Variable(
        "log_odds",
        ("match",),
        "float32",
        "Of that person against a stranger, whatever other names score.",
        optional=True,
    ),
    Variable(
        "purity",
        ("match",),
        "float32",
        "The share of the speaker's speech that is expected to be one person's.",
        optional=True,
    ),
)
MATCHES = Layout(
    "matches",
    1,
    "Each name's voiceprint, and the speech that passes for it.",
    (
        *_RESULTS,
        Variable("counts", ("name", "space", "gaussian"), "float32", "Frames per Gaussian."),
        Variable(
            "sums",
            ("name", "space", "gaussian", "dimension"),
            "float32",
            "First-order statistics, centred and whitened.",
        ),
        Variable("embedding", ("name", "embedding_value"), "float32", "Zero where none is known."),
    ),
    {"options": (dict, "The settings of the last `track`.")},
)


def _texts() -> np.ndarray:
    return np.zeros(0, np.dtypes.StringDType())


@dataclass(frozen=True)
class Matches:
    """The variables of `MATCHES`. Where several names pass, each has its match."""

    show: np.ndarray = field(default_factory=_texts)
    show_key: np.ndarray = field(default_factory=_texts)
    name: np.ndarray = field(default_factory=_texts)
    name_key: np.ndarray = field(default_factory=_texts)
    found: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.int32))
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    log_odds: np.ndarray | None = None
    purity: np.ndarray | None = None
    """Like `log_odds`, None in format 1."""
    options: dict[str, Any] = field(default_factory=dict)
    voiceprints: list["Voiceprint"] = field(default_factory=list)

    @classmethod
    def read(cls, root: str, voiceprints: bool = False) -> Self:
        """An empty one if no name has been tracked."""

        def load(location: str) -> Any:
            with Store(location, MATCHES) as store:
                results = store.load(
                    *(v.name for v in _RESULTS if v.name in store or not v.optional)
                )
                prints = _unpack(store.load("counts", "sums", "embedding")) if voiceprints else []
                return cls(**results, options=store.attrs["options"], voiceprints=prints)

        try:
            return spares.read(root, MATCHES_NAME, load) or cls()
        except DamagedStore as error:
            raise DamagedStore(f"{error}; `spkarchive track` makes it again") from None

    def write(self, root: str, shape: tuple[int, ...]) -> None:
        """`shape` is that of a UBM's means."""
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        arrays |= _pack(self.voiceprints, shape)
        spares.write_arrays(root, MATCHES_NAME, MATCHES, arrays, {"options": self.options})


def _pack(voiceprints: list["Voiceprint"], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    sums = np.zeros((len(voiceprints), len(SPACES), *shape), np.float32)
    counts = np.zeros(sums.shape[:-1], np.float32)
    for row, voiceprint in enumerate(voiceprints):
        for space, statistics in voiceprint.statistics.items():
            counts[row, space], sums[row, space] = statistics.counts, statistics.sums
    embedded = {row: v.embedding for row, v in enumerate(voiceprints) if v.embedding is not None}
    embeddings = np.zeros(
        (len(voiceprints), max(map(len, embedded.values()), default=0)), np.float32
    )
    for row, embedding in embedded.items():
        embeddings[row] = embedding
    return {"counts": counts, "sums": sums, "embedding": embeddings}


def _unpack(arrays: dict[str, np.ndarray]) -> list["Voiceprint"]:
    from spkarchive.core.recognition.voiceprint import Voiceprint  # It is slow to load.

    names = Statistics(arrays["counts"], arrays["sums"])
    return [
        Voiceprint(
            {space: names[row, space] for space in np.flatnonzero(present).tolist()},
            {},
            embedding if embedding.any() else None,
        )
        for row, (present, embedding) in enumerate(
            zip(names.counts.sum(axis=2), arrays["embedding"], strict=True)
        )
    ]
