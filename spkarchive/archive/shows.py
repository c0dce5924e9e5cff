"""The two stores of a show: its features, and the summary that commits it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from spkarchive.archive.catalog import Show
from spkarchive.core.diarization.excerpts import ExcerptEmbeddings
from spkarchive.core.diarization.result import Diarization
from spkarchive.core.diarization.windows import LocalActivity
from spkarchive.core.features.frames import ENERGY, FRAME_RATE, FRONT_END, FrameBuffer
from spkarchive.core.models.statistics import Statistics
from spkarchive.core.turns import Turns
from spkarchive.storage.files import size_of
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store, load_store, write_store

if TYPE_CHECKING:
    from spkarchive.core.models.model import Model

FRAMES_PER_CHUNK = 300 * FRAME_RATE
SPEAKERS_PER_CHUNK = 256

FRONT_END_ATTRIBUTE = {"front_end": (str, "Names what computed the features.")}

FEATURES = Layout(
    "features",
    2,
    "One show's feature frames, 100 a second.",
    (
        Variable(
            "features",
            ("frame", "bandwidth", "coefficient"),
            "float16",
            "Unwarped static cepstra and log energy; the studio band, then the telephone band.",
            FRAMES_PER_CHUNK,
        ),
    ),
    {
        **FRONT_END_ATTRIBUTE,
        "erased": (dict, "The spans that `forget` has blanked, which also set its size apart."),
    },
)

EXCERPT_VARIABLES = (
    Variable("excerpt_span", ("excerpt", "edge"), "int32", "In tenths of a second.", optional=True),
    Variable(
        "excerpt_embedding",
        ("excerpt", "embedding_value"),
        "float16",
        "What the network made of the excerpt, so that a show can be redone without its audio.",
        optional=True,
    ),
)
"""Only summaries hold these, in the order of `ExcerptEmbeddings`."""

WINDOW_VARIABLES = (
    Variable("window_start", ("window",), "int32", "In tenths of a second.", optional=True),
    Variable(
        "window_activity",
        ("window", "local_speaker", "window_frame"),
        "uint8",
        "The segmentation network's probability that a local speaker speaks, times 15.",
        optional=True,
    ),
)
"""Likewise, in the order of `LocalActivity`."""

STATISTICS_KEY = {
    "statistics_key": (str, "Names the UBMs and the network. Only equal keys can be compared.")
}


def _statistics(space: str, ubm: str) -> tuple[Variable, Variable]:
    return (
        Variable(
            f"{space}_counts",
            ("speaker", "gaussian"),
            "float32",
            f"Frames per Gaussian of {ubm}.",
            SPEAKERS_PER_CHUNK,
        ),
        Variable(
            f"{space}_supervector",
            ("speaker", "gaussian", "dimension"),
            "float16",
            f"MAP-adapted means less those of {ubm}, in standard deviations.",
            SPEAKERS_PER_CHUNK,
        ),
    )


SPEAKER_VARIABLES = (
    Variable("speech_seconds", ("speaker",), "float32", "How long the speaker speaks."),
    Variable("gender", ("speaker",), "int8", "The guessed gender: 0 female, 1 male."),
    Variable("band", ("speaker",), "int8", "The bandwidth: 0 studio, 1 telephone."),
    *_statistics("matched", "the UBM of the speaker's gender and band"),
    *_statistics("common", "the narrowband UBM of either gender"),
    Variable(
        "embedding",
        ("speaker", "embedding_value"),
        "float32",
        "The sum of the speaker's embedded excerpts, each times its seconds; empty if no network.",
        SPEAKERS_PER_CHUNK,
    ),
)
"""Summaries, archive-wide tables and the exported dataset all hold these."""

SUMMARY = Layout(
    "summary",
    2,
    "Who speaks when in one show, and each speaker's statistics.",
    (
        Variable(
            "turns",
            ("turn", "turn_field"),
            "int32",
            "Start frame, end frame, and the speaker's number within the show.",
        ),
        Variable("music", ("region", "edge"), "int32", "Start and end frames of music alone."),
        *SPEAKER_VARIABLES,
        *EXCERPT_VARIABLES,
        *WINDOW_VARIABLES,
    ),
    {
        "network": (str, "Names the network that embedded the excerpts, or nothing."),
        "segmentation": (str, "Names the network that gave the windows, or nothing."),
        "show": (dict, "The show's record for the catalog, with the id that its path suggests."),
        "grown_from": (str, "The fingerprint that the file had before it grew, or nothing."),
        **STATISTICS_KEY,
    },
)


def write_features(
    location: str,
    features: np.ndarray,
    front_end: str = FRONT_END,
    erased: Sequence[Sequence[int]] = (),
) -> None:
    attrs = {"front_end": front_end, "erased": {"spans": [list(span[:2]) for span in erased]}}
    write_store(location, FEATURES, {"features": features}, attrs)


def blank_features(location: str, spans: Sequence[Sequence[int]], model: "Model") -> None:
    """Rewrite stored features with silence in `spans`."""
    from spkarchive.core.diarization.erasure import blanked  # Brings numba, which is slow to load.

    arrays, attrs = load_store(location, FEATURES)
    features = arrays["features"]
    if attrs["front_end"] == model.parameters.front_end:
        write_features(location, blanked(features, spans, model), attrs["front_end"], spans)
    else:  # The extra cepstra of an earlier model are of no more use.
        write_features(location, blanked(features[..., : ENERGY + 1], spans), FRONT_END, spans)


def read_features(location: str) -> np.ndarray:
    with Store(location, FEATURES) as store:
        grid = store.grid("features")
        frames = FrameBuffer(grid.shape[1:])
        for piece in store.pieces(grid):
            frames.extend(piece)
    return frames.array()


def speech_seconds(diarization: Diarization) -> np.ndarray:
    """(speakers,)"""
    turns = diarization.turns
    return np.bincount(turns.speaker, turns.end - turns.start, len(diarization.gender)) / FRAME_RATE


def write_summary(location: str, diarization: Diarization, attrs: Mapping[str, Any]) -> None:
    arrays = {
        "turns": diarization.turns.rows(),
        "music": diarization.music,
        "speech_seconds": speech_seconds(diarization),
        "gender": diarization.gender,
        "band": diarization.band,
        "embedding": diarization.embeddings,
    }
    outputs = (EXCERPT_VARIABLES, diarization.excerpts), (WINDOW_VARIABLES, diarization.windows)
    for variables, output in outputs:
        if output:
            arrays |= {v.name: values for v, values in zip(variables, output, strict=True)}
    for space, statistics in (("matched", diarization.matched), ("common", diarization.common)):
        arrays[f"{space}_counts"] = statistics.counts
        arrays[f"{space}_supervector"] = statistics.supervectors()
    write_store(location, SUMMARY, arrays, {"network": "", "segmentation": "", **attrs})


def commit_show(location: str, show: Show, found: Diarization, attrs: Mapping[str, Any]) -> Show:
    """Write a show's summary, and give its record with what follows from that."""
    seconds = round(float(speech_seconds(found).sum()), 2)
    show = show._replace(speakers=len(found.gender), speech_seconds=seconds, summary_bytes=0)
    attrs = {**attrs, "show": show._asdict(), "statistics_key": show.statistics_key}
    write_summary(location, found, attrs)
    return show._replace(summary_bytes=size_of(location) or 0)


def diarization_in(arrays: Mapping[str, np.ndarray]) -> Diarization:
    """From a summary's variables, or some rows of a table's."""
    matched, common = (
        Statistics.from_supervectors(arrays[f"{space}_counts"], arrays[f"{space}_supervector"])
        for space in ("matched", "common")
    )
    excerpts = [arrays[variable.name] for variable in EXCERPT_VARIABLES if variable.name in arrays]
    windows = [arrays[variable.name] for variable in WINDOW_VARIABLES if variable.name in arrays]
    return Diarization(
        turns=Turns.from_rows(arrays.get("turns", ())),
        music=arrays.get("music", np.zeros((0, 2), np.int32)),
        gender=arrays["gender"],
        band=arrays["band"],
        matched=matched,
        common=common,
        embeddings=arrays["embedding"],
        excerpts=ExcerptEmbeddings(*excerpts) if excerpts else None,
        windows=LocalActivity(*windows) if windows else None,
    )


def read_summary(location: str) -> Diarization:
    return diarization_in(load_store(location, SUMMARY)[0])


def network_keys(model: "Model") -> dict[str, str]:
    """The attributes of a summary that name the networks which made it."""
    networks = {"network": model.network, "segmentation": model.segmentation}
    return {name: network.key if network else "" for name, network in networks.items()}


def read_network_outputs(
    location: str, model: "Model"
) -> tuple[ExcerptEmbeddings | None, LocalActivity | None]:
    """A summary's excerpts and windows, each only if the model's network made any."""
    arrays, attrs = load_store(location, SUMMARY)
    same = {name: key and key == attrs.get(name) for name, key in network_keys(model).items()}
    found = diarization_in(arrays)
    excerpts, windows = found.excerpts, found.windows
    return (
        excerpts if same["network"] and excerpts and len(excerpts.spans) else None,
        windows if same["segmentation"] and windows and len(windows.starts) else None,
    )


def read_excerpts(location: str, network: str) -> ExcerptEmbeddings | None:
    """A summary's excerpts, if that network embedded any."""
    arrays, attrs = load_store(location, SUMMARY)
    excerpts = diarization_in(arrays).excerpts if attrs["network"] == network else None
    return excerpts if excerpts and len(excerpts.spans) else None
