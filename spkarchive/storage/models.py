"""A model as one file: a zipped Zarr dataset."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import WrapValidator

from spkarchive.core.features.filterbank import FILTERS
from spkarchive.core.models.classes import SPACES
from spkarchive.core.models.embedding import Compensation, EmbeddingNetwork
from spkarchive.core.models.mixture import Mixture
from spkarchive.core.models.model import Classifier, Model, Tuning
from spkarchive.core.models.plugged import EmbeddingPlug
from spkarchive.core.models.segmentation import SegmentationNetwork
from spkarchive.core.models.statistics import Impostors
from spkarchive.core.parameters import DEFAULTS
from spkarchive.core.plugs import is_plug
from spkarchive.errors import UserError
from spkarchive.locations import Location
from spkarchive.progress import Progress
from spkarchive.storage.files import DamagedStore, locate, reaching, read_bytes, size_of
from spkarchive.storage.layout import Layout, Variable
from spkarchive.storage.zarr_store import Store, load_store, write_store

BUNDLED = Path(__file__).parents[1] / "data" / "model.zip"
EmbeddingSource = Annotated[
    Location, WrapValidator(lambda given, as_path: given if is_plug(given) else as_path(given))
]
"""An ONNX file, or a function as `module:object`."""
LARGEST_NETWORK = 1024 << 20
MIXTURES = {"activity": "activity", "conditions": "condition", "ubms": "space"}
"""The model's families of mixtures, and the dimension along which each is stacked."""
_PARTS = ("weights", "means", "variances")


_SUPERVECTOR = ("ubms_gaussian", "ubms_dimension")


def mixture_variables(dtype: str) -> tuple[Variable, ...]:
    variables = []
    for family, member in MIXTURES.items():
        dims = (member, f"{family}_gaussian", f"{family}_dimension")
        for part in _PARTS:
            shape = dims[:2] if part == "weights" else dims
            variables.append(Variable(f"{family}_{part}", shape, dtype, f"The {part} of the GMMs."))
    return tuple(variables)


MODEL = Layout(
    "model",
    2,
    "Activity models, UBMs, impostors, world codebooks and thresholds.",
    (
        *mixture_variables("float32"),
        Variable("space", ("space",), "string", "The gender and band that a UBM is for."),
        Variable("hidden", ("classifier", "input", "unit"), "float32", "First layer; bias first."),
        Variable("output", ("classifier", "unit_in", "activity"), "float32", "Second layer."),
        Variable("impostor_space", ("impostor",), "int8", "Index into `space`."),
        Variable("impostor_counts", ("impostor", "ubms_gaussian"), "float16", "Frames."),
        Variable(
            "impostor_supervectors",
            ("impostor", *_SUPERVECTOR),
            "int8",
            "Adapted means less the UBM's, in 32nds of a standard deviation.",
            chunk=512,
        ),
        Variable(
            "nuisance",
            ("space", "direction", *_SUPERVECTOR),
            "float16",
            "The directions that channel compensation removes.",
        ),
        Variable(
            "cmllr_impostors",
            ("cmllr_impostor", "coefficient"),
            "float16",
            "Impostors' CMLLR transforms under the common UBM, less the identity.",
            optional=True,
        ),
        Variable("world_initial", ("initial_codeword", "mlsf"), "float16", "The small codebook."),
        Variable("world_final", ("final_codeword", "mlsf"), "float16", "The large codebook."),
        Variable("network", ("byte",), "uint8", "An embedding network, in ONNX.", optional=True),
        Variable("plug", ("plug_byte",), "uint8", "Or a function's name, in UTF-8.", optional=True),
        Variable(
            "segmentation",
            ("segmentation_byte",),
            "uint8",
            "A segmentation network, in ONNX.",
            optional=True,
        ),
        Variable(
            "network_signature",
            ("embedding",),
            "float32",
            "What the network gives for a fixed noise.",
            optional=True,
        ),
        Variable(
            "tuned_signature",
            ("tuned_embedding",),
            "float32",
            "The same, of the network that the model was tuned with.",
            optional=True,
        ),
        Variable(
            "compensation",
            ("tuned_embedding", "compensated"),
            "float32",
            "The matrix that takes channels out of that network's embeddings.",
            optional=True,
        ),
    ),
    {
        "front_end": (str, "The features that the model is for."),
        "tuning": (dict, "Thresholds and fusion weights."),
        "spare_tuning": (dict, "The same for use with a network or, if there is one, without."),
        "parameters": (dict, "The parameters that differ from their defaults."),
        "provenance": (dict, "What the model was made from."),
    },
    private=True,
)


def pack_mixtures(families: Mapping[str, Sequence[Mixture]]) -> dict[str, np.ndarray]:
    return {
        f"{family}_{part}": np.stack([getattr(mixture, part) for mixture in families[family]])
        for family in MIXTURES
        for part in _PARTS
    }


def unpack_mixtures(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {
        family: tuple(map(Mixture, *(arrays[f"{family}_{part}"] for part in _PARTS)))
        for family in MIXTURES
    }


def save_model(model: Model, location: str) -> None:
    impostors = model.impostors
    arrays = pack_mixtures({family: getattr(model, family) for family in MIXTURES}) | {
        "space": SPACES,
        "hidden": [member.hidden for member in model.classifiers],
        "output": [member.output for member in model.classifiers],
        "impostor_space": np.repeat(range(len(SPACES)), [len(i) for i in impostors]),
        "impostor_counts": np.concatenate([i.counts for i in impostors]),
        "impostor_supervectors": np.concatenate([i.rounded for i in impostors]),
        "nuisance": [i.nuisance.reshape(-1, *i.rounded.shape[1:]) for i in impostors],
        "world_initial": model.world[0],
        "world_final": model.world[1],
    }
    if model.network:
        arrays["plug" if isinstance(model.network, EmbeddingPlug) else "network"] = (
            model.network.onnx
        )
        arrays["network_signature"] = model.network.signature
    if model.cmllr_impostors is not None:
        arrays["cmllr_impostors"] = model.cmllr_impostors
    if model.segmentation:
        arrays["segmentation"] = model.segmentation.onnx
    if model.compensation:
        arrays["tuned_signature"] = model.compensation.signature
        arrays["compensation"] = model.compensation.matrix
    attrs = {
        "front_end": model.parameters.front_end,
        "tuning": model.tuning.model_dump(mode="json"),
        "spare_tuning": model.spare_tuning.model_dump(mode="json"),
        "provenance": model.provenance,
        "parameters": model.parameters.non_default(),
    }
    write_store(location, MODEL, arrays, attrs)


def model_file(location: str | None) -> str:
    return location or str(BUNDLED)


def load_model(location: str | None, embedding: str | None = None) -> Model:
    """The model at `location` or the bundled one, with the network at `embedding` if given.

    Files are read again only if they changed.
    """
    location = model_file(location)
    if (version := _version_on_disk(location)) is None:
        raise DamagedStore(f"{location}: no such model file; `spkarchive train` makes one")
    return with_networks(_load(location, version), embedding=embedding)


def with_networks(
    model: Model, segmentation: str | None = None, embedding: str | None = None
) -> Model:
    """The model with the networks in those files, each of which is tried first."""
    if segmentation:
        model = _with_segmentation(model, segmentation, _version_on_disk(segmentation))
    if embedding and is_plug(embedding):
        plug = EmbeddingPlug.named(embedding)
        model = model if plug.is_same_function(model.network) else model.with_network(plug)
    elif embedding:
        model = _with_embedding(model, embedding, _version_on_disk(embedding))
    return model


def _version_on_disk(location: str) -> str | None:
    """Changes when the file does; None if there is no such file."""
    fs, path = locate(location)
    with suppress(FileNotFoundError, NotADirectoryError), reaching(location):
        if (info := fs.info(path))["type"] != "directory":
            return str(info)
    return None


def _read_network(location: str, version: str | None) -> np.ndarray:
    if version is None:
        raise UserError(f"{location}: no such network file")
    if (size_of(location) or 0) > LARGEST_NETWORK:
        raise UserError(f"{location}: a network may be at most {LARGEST_NETWORK >> 20} MB")
    return np.frombuffer(read_bytes(location) or b"", np.uint8)


@lru_cache(maxsize=2)
def _with_segmentation(model: Model, location: str, version: str | None) -> Model:
    network = SegmentationNetwork(_read_network(location, version))
    try:
        network.check()
    except ValueError as error:
        raise UserError(
            f"{location} is not an ONNX network from (batch, 1, samples) audio to the classes "
            f"of three speakers: {error}"
        ) from None
    return model.with_segmentation(network)


@lru_cache(maxsize=2)
def _with_embedding(model: Model, location: str, version: str | None) -> Model:
    network = EmbeddingNetwork(_read_network(location, version))
    try:
        _ = network.signature
    except ValueError as error:
        raise UserError(
            f"{location} is not an ONNX network from (batch, frames, {FILTERS}) filter banks "
            f"to one embedding: {error}"
        ) from None
    return model.with_network(network)


@lru_cache(maxsize=4)
def _load(location: str, _version: str) -> Model:
    arrays, attrs = load_store(location, MODEL)
    try:
        parameters = DEFAULTS.changed(attrs.get("parameters", {}))
    except ValueError as error:
        raise UserError(f"{location}: {error}") from None
    if attrs["front_end"] != parameters.front_end:
        raise UserError(f"{location} is for other features ({attrs['front_end']}); train it again")
    impostors = tuple(
        Impostors(
            arrays["impostor_counts"][arrays["impostor_space"] == space].astype(np.float32),
            arrays["impostor_supervectors"][arrays["impostor_space"] == space],
            nuisance.reshape(len(nuisance), -1).astype(np.float32),
        )
        for space, nuisance in enumerate(arrays["nuisance"])
    )
    return Model(
        **unpack_mixtures(arrays),
        classifiers=tuple(map(Classifier, arrays["hidden"], arrays["output"])),
        impostors=impostors,
        world=(arrays["world_initial"], arrays["world_final"]),
        tuning=Tuning.model_validate(attrs["tuning"]),
        spare_tuning=Tuning.model_validate(attrs["spare_tuning"]),
        network=_embedding_in(arrays),
        compensation=Compensation(arrays["tuned_signature"], arrays["compensation"])
        if "tuned_signature" in arrays
        else None,
        segmentation=SegmentationNetwork(arrays["segmentation"])
        if "segmentation" in arrays
        else None,
        parameters=parameters,
        cmllr_impostors=arrays.get("cmllr_impostors"),
        provenance=attrs["provenance"],
    )


def _embedding_in(arrays: Mapping[str, np.ndarray]) -> EmbeddingNetwork | None:
    for variable, kind in (("network", EmbeddingNetwork), ("plug", EmbeddingPlug)):
        if variable in arrays:
            return kind(arrays[variable], arrays["network_signature"])
    return None


def warn_if_untuned(model: Model, progress: Progress) -> None:
    if model.network and not model.knows_network:
        progress.warn(
            "the model's thresholds are for another embedding network; "
            "`spkarchive tune --embedding` finds those for this one"
        )


def check_output(output: str) -> None:
    """Only a model may be replaced by one, and that is best known before hours of work."""
    if size_of(output) is not None:
        try:
            Store(output, MODEL).close()
        except UserError:
            raise UserError(f"{output} exists and is not a model; name another file") from None


def save_tuned(model: Model, before: Model, location: str) -> None:
    """A network stays out of the file, unless it came in one. Its thresholds are kept."""
    model = model.with_segmentation(before.segmentation and model.segmentation)
    save_model(model.with_network(before.network and model.network), location)
