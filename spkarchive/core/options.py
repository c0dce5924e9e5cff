"""The settings that choose how speakers are found and how names are tracked."""

from typing import Literal, NamedTuple, Self, get_args

from pydantic import Field, model_validator

from spkarchive.settings import Settings

Method = Literal["gmm", "svm", "fusion"]
Scoring = Literal["statistics", "frames"]
InterviewMethod = Literal["mlsf-two-models", "mlsf-one-model"]
InterviewCuts = Literal["changes", "energy"]

INTERVIEW_METHODS = get_args(InterviewMethod)
MOST_INTERVIEW_SPEAKERS = 12
"""One model holds a machine for each pair of speakers, so its work grows as their square."""

Unit = Literal["speakers", "bic", "segments"]


class DiarizerOptions(Settings):
    method: Literal[Method, InterviewMethod] | None = None
    """How speakers are compared; by default, the method that the model names. The mlsf methods
    are for interviews: they look for two speakers, unless another number is given."""
    segmenter: InterviewCuts | None = None
    """Where the mlsf methods cut: at pauses and speaker changes (the default) or, as in their
    paper, only where the energy drops."""
    scoring: Scoring = "statistics"
    """Whether the GMM scorer reads a speaker's statistics or, as in the paper, every frame."""
    speakers: int | None = Field(default=None, ge=1)
    """The exact number of speakers in each show."""
    min_speakers: int | None = Field(default=None, ge=1)
    """The fewest speakers in each show."""
    max_speakers: int | None = Field(default=None, ge=1)
    """The most speakers in each show."""

    @property
    def fewest(self) -> int:
        return self.speakers or self.min_speakers or 1

    @property
    def most(self) -> int | None:
        return self.speakers or self.max_speakers

    @property
    def for_interviews(self) -> bool:
        return self.method in INTERVIEW_METHODS

    @model_validator(mode="after")
    def _suits_the_method(self) -> Self:
        if self.segmenter and not self.for_interviews:
            raise ValueError(f"a segmenter needs the method {' or '.join(INTERVIEW_METHODS)}")
        if self.for_interviews and (self.most or self.fewest) > MOST_INTERVIEW_SPEAKERS:
            raise ValueError(
                f"{self.method} tells at most {MOST_INTERVIEW_SPEAKERS} speakers apart; "
                "the default method has no limit"
            )
        return self

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        if self.speakers and (self.min_speakers or self.max_speakers):
            raise ValueError("give speakers, or min_speakers and max_speakers, but not both")
        if self.min_speakers and self.max_speakers and self.min_speakers > self.max_speakers:
            raise ValueError("min_speakers is larger than max_speakers")
        return self


class TrackingOptions(Settings):
    method: Method | None = None
    """How speech is compared with a name; by default, the method that the model names."""
    scoring: Scoring = "statistics"
    """Whether the GMM scorer reads a speaker's statistics or, as in the paper, every frame."""
    unit: Unit = "speakers"
    """What gets a name: a show's speakers, or its BIC clusters or segments."""
    threshold: float | None = None
    """The score from which a name is given; by default, the model's."""

    @property
    def needs_features(self) -> bool:
        return self.scoring == "frames" or self.unit != "speakers"


class System(NamedTuple):
    method: Method
    scoring: Scoring = "statistics"

    def __str__(self) -> str:
        """The key of its decisions in a model's tuning."""
        return f"{self.method}/{self.scoring}"
