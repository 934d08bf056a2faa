"""The results of a privacy audit. Only `SpeakerLine`, and so `AuditResults.speakers`, names anybody.

EER is the equal error rate. docs/privacy.md defines it and the other metrics.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gbvvc_jax.evaluation.types import Estimate
from gbvvc_jax.training.protocol import Role

INPUT = "input"  # the key of the features themselves, beside those of the encoders
# The kinds of trial: what is tested, and against what. A "second" is one row.
AGAINST_SPEAKERS = ROW, RECORDING, POOLED = "second_to_speaker", "recording_to_speaker", "speaker_to_speaker"
KINDS = (*AGAINST_SPEAKERS, "second_to_second", "recording_to_recording")


@dataclass(frozen=True)
class NotMeasured:
    """Stands in for figures that the data cannot give. It is no assurance of privacy."""

    reason: str


@dataclass(frozen=True)
class Histogram:
    """The shares of same-speaker (mated) and other trials by score."""

    edges: tuple[float, ...]
    mated: tuple[float, ...]
    non_mated: tuple[float, ...]


@dataclass(frozen=True)
class AttackerFigures:
    """One attacker's figures on one kind of trial."""

    eer: float
    rocch_eer: float
    min_cllr: float
    d_sys: float  # linkability
    top_1: float | None = None  # only against enrolled speakers
    top_5: float | None = None


@dataclass(frozen=True)
class TrialFigures:
    """The figures of one kind of trial, each for the attacker who does best on it."""

    eer: Estimate
    rocch_eer: Estimate
    min_cllr: Estimate
    d_sys: Estimate  # linkability
    strongest: Mapping[str, str]  # for each metric, the name of that attacker
    attackers: Mapping[str, AttackerFigures]
    mated: int  # the number of same-speaker trials
    non_mated: int
    histogram: Histogram  # of the attacker with the lowest EER
    top_1: Estimate | None = None
    top_5: Estimate | None = None
    chance: Mapping[str, float] = field(default_factory=dict)  # what guessing gives for `top_1` and `top_5`


@dataclass(frozen=True)
class Verification:
    """How well speakers are recognized from one set of embeddings."""

    speakers: int  # how many were tested
    untested_speakers: int
    linkable_speakers: int  # those whose own EER is at most `figures.LINKABLE_EER`
    trials: Mapping[str, TrialFigures | None]  # by kind; None for too few trials

    @property
    def rows(self) -> TrialFigures:
        """The figures of single rows against enrolled speakers, which every measured audit has."""
        figures = self.trials[ROW]
        assert figures
        return figures


@dataclass(frozen=True)
class SpeakerRisk:
    """One speaker's figures, each for the attacker who does best on that speaker.

    They are those of single rows, except that the last two are those of whole recordings.
    """

    tests: int
    eer: float
    linkability: float
    top_1: float
    eer_recording: float | None = None
    linkability_recording: float | None = None


@dataclass(frozen=True)
class PrivacyAudit:
    """The figures of several sets of embeddings of the same speakers. The last would be the shared one."""

    sets: Mapping[str, Verification | NotMeasured]
    within: str | None  # what the compared speakers share, such as their class
    roles: tuple[Role, ...] = ()  # of the sets that are a protocol's encoders

    @property
    def measured(self) -> dict[str, Verification]:
        """The sets that have figures."""
        return {key: own for key, own in self.sets.items() if isinstance(own, Verification)}


@dataclass(frozen=True)
class InversionAttack:
    """How often the nearest inverted recording is the right speaker's, and the EER after inverting."""

    acc: Estimate
    eer: Estimate | None


@dataclass(frozen=True)
class Inversion:
    """How well protected embeddings can be mapped back to clear ones."""

    speakers: int
    recordings: int
    chance_acc: float  # the accuracy that guessing gives
    attacks: Mapping[str, InversionAttack]


@dataclass(frozen=True)
class CodeUse:
    """How a vector quantizer uses its codes, on average over the folds."""

    codes: int
    codes_used: float | None
    perplexity: float | None  # the number of equally used codes that would have the same entropy


@dataclass(frozen=True)
class Budget:
    """The differential privacy of Laplace noise, for one row and for the subject with the most rows."""

    epsilon_per_row: float
    most_rows: int
    epsilon_per_subject: float  # the sum over those rows
    epsilon_per_subject_advanced: float  # by advanced composition, which fails with a chance `delta`
    delta: float


@dataclass(frozen=True)
class BottleneckFigures:
    """The kind and width of an encoder's bottleneck, with its use of codes or its privacy budget."""

    kind: str
    width: int
    details: CodeUse | Budget | None = None


@dataclass(frozen=True)
class SpeakerLine:
    """One subject's figures in each set that tested them."""

    subject: str
    alias: str
    risks: Mapping[str, SpeakerRisk]


@dataclass(frozen=True)
class AuditResults:
    """The results of `gbvvc audit`."""

    is_of_a_run: bool  # or else of tables
    synthetic: bool
    rows_are_recordings: bool
    privacy: PrivacyAudit
    speakers: tuple[SpeakerLine, ...]  # the most linkable first
    retrained_folds: int = 0  # trained for the audit, where the run's own folds hold out too few speakers
    inversion: Inversion | NotMeasured | None = None
    bottleneck: BottleneckFigures | None = None
