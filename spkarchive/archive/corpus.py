"""What a training run keeps on disk until it ends: the corpus in parts, and its last step."""

from spkarchive.archive.layout import Layout, Variable
from spkarchive.archive.model_store import mixture_variables

_CHUNK = 1 << 17

PART = Layout(
    "corpus-part",
    1,
    "The training examples of a few speakers, of one show, or of several short ones.",
    (
        Variable("speaker", ("excerpt",), "int32", "Who speaks, numbered within the part."),
        Variable("gender", ("excerpt",), "int8", "0 female, 1 male."),
        Variable("band", ("excerpt",), "int8", "0 studio, 1 telephone."),
        Variable("take", ("excerpt",), "int8", "0 as recorded; otherwise a derived version."),
        Variable("length", ("excerpt",), "int32", "Frames."),
        Variable("matched", ("frame", "dimension"), "float16", "Warped, own band.", _CHUNK),
        Variable("narrow", ("frame", "dimension"), "float16", "Warped, telephone band.", _CHUNK),
        Variable("unwarped", ("loud_frame", "cepstrum"), "float16", "For conditions.", _CHUNK),
        Variable("condition", ("loud_frame",), "int8", "Twice the gender, plus the band."),
        Variable("context", ("block", "cue"), "float16", "What surrounds a block.", _CHUNK),
        Variable("activity", ("block",), "int8", "The kind of sound in the block."),
        Variable("world", ("mlsf_frame", "mlsf"), "float16", "For the world codebooks.", _CHUNK),
    ),
    {
        "tally": (
            dict,
            "Seconds and speakers by condition, and the files that failed; empty once joined.",
        )
    },
)

CHECKPOINT = Layout(
    "training-checkpoint",
    1,
    "The mixtures after the last finished EM iteration.",
    mixture_variables("float64"),
    {"history": (dict, "Each mixture's size and log-likelihood at each iteration so far.")},
)
