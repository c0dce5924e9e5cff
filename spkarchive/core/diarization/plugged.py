"""A user's own segmenter, in the place of the stages before CLR clustering."""

from dataclasses import dataclass, replace

import numpy as np

from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.segmentation import Segmentation
from spkarchive.core.features.frames import BLOCK
from spkarchive.core.models.model import Model
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.plugs import load_plug, running
from spkarchive.core.turns import NOBODY
from spkarchive.errors import UserError


@dataclass(frozen=True)
class SegmenterPlug:
    """Checks what the user's function gives, and numbers its clusters without gaps."""

    name: str

    def __call__(
        self,
        features: np.ndarray,
        model: Model,
        options: DiarizerOptions,
        embedder: ExcerptEmbedder | None,
    ) -> Segmentation:
        segmenter, blocks = load_plug(self.name, "segmenter_plug"), len(features) // BLOCK
        with running(self.name):
            found = segmenter(features, model, options, embedder)
        if not isinstance(found, Segmentation) or not (
            np.shape(found.speakers) == np.shape(found.activity) == (blocks,)
        ):
            raise UserError(
                f"{self.name} must give a Segmentation, with a cluster and an activity "
                f"for each of the {blocks} blocks"
            )
        labels, speakers = np.asarray(found.speakers), np.full(blocks, NOBODY, np.int32)
        speakers[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
        return replace(found, speakers=speakers, activity=np.asarray(found.activity))
