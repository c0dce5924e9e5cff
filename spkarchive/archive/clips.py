"""Enrolled speech. Its features are always kept, so that a name outlives its audio and a model."""

from typing import NamedTuple

from spkarchive.archive.edits import Edit, clip_location
from spkarchive.archive.shows import FEATURES, FRONT_END_ATTRIBUTE
from spkarchive.core.diarization.enrolment import Enrolment
from spkarchive.core.features.frames import BANDS, FRONT_END
from spkarchive.storage.files import DamagedStore
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store, load_store, write_store

CLIP = Layout(
    "clip",
    1,
    "The feature frames of one person's enrolled speech, end to end.",
    (
        *FEATURES.variables,
        Variable("mlsf", ("frame", "line"), "float16", "The same frames as MLSF.", optional=True),
        Variable("excerpts", ("excerpt", "edge"), "float64", "What a network embeds, in seconds."),
        Variable(
            "embedding",
            ("embedding_value",),
            "float32",
            "The sum of the embedded excerpts, each times its seconds.",
            optional=True,
        ),
    ),
    {
        **FRONT_END_ATTRIBUTE,
        "band": (str, "Whether it is studio or telephone speech."),
        "network": (str, "Names the network that made the embedding, or nothing."),
        "origin": (dict, "The audio that the speech is from, for a later network to embed."),
    },
)


class Origin(NamedTuple):
    location: str
    fingerprint: str
    channel: int | None
    track: int | None


def write_clip(root: str, edit: Edit, enrolment: Enrolment, origin: Origin) -> None:
    arrays = {
        "features": enrolment.speech,
        **{k: v for k, v in vars(enrolment).items() if v is not None},
    }
    attrs = {"front_end": FRONT_END, "band": BANDS[enrolment.band], "network": enrolment.network}
    write_store(clip_location(root, edit), CLIP, arrays, attrs | {"origin": origin._asdict()})


def read_clip(root: str, edit: Edit) -> Enrolment:
    location = clip_location(root, edit)
    arrays, attrs = load_store(location, CLIP)
    if attrs["front_end"] != FRONT_END:
        raise DamagedStore(f"{location} holds other features ({attrs['front_end']})")
    speech = arrays.pop("features")
    return Enrolment(speech, BANDS.index(attrs["band"]), network=attrs["network"], **arrays)


def origin_of(root: str, edit: Edit) -> Origin:
    with Store(clip_location(root, edit), CLIP) as store:
        return Origin(**store.attrs["origin"])


def is_complete(root: str, edit: Edit, network: str | None) -> bool:
    """Whether enrolling the same speech again would add nothing, under that network's key."""
    try:
        with Store(clip_location(root, edit), CLIP) as store:
            return network in (None, store.attrs["network"])
    except DamagedStore:
        return False
