"""The figures of `gbvvc assess`: what anonymization hid, and what it kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from gbvvc_jax.evaluation.comparison import Paired, Unpaired
from gbvvc_jax.evaluation.types import Estimate, Overview
from gbvvc_jax.privacy.findings import Recognition, recognition
from gbvvc_jax.privacy.types import Histogram, Inversion, NotMeasured

CLEAR = "clear"  # the attacker of the original audio, beside those of the anonymized audio
REAL_ATTACKER = 0.05  # the highest equal error rate on the clear audio at which an attacker counts as strong


@dataclass(frozen=True)
class VerifierFigures:
    """One attacker with one speaker verifier."""

    eer: float
    d_sys: float
    eer_pooled: float | None


@dataclass(frozen=True)
class Attacker:
    """One attacker. Each figure is that of the verifier that does best on it."""

    eer: Estimate  # on single clips
    d_sys: Estimate
    min_cllr: Estimate
    eer_pooled: Estimate | None  # on half of a speaker's clips, averaged
    verifier: str  # the one with the lowest `eer`
    histogram: Histogram
    verifiers: Mapping[str, VerifierFigures]


@dataclass(frozen=True)
class TargetFigures:
    """The clips that were given one target voice."""

    clips: int
    eer: float | None
    d_sys: float | None
    wer: float | None = None


@dataclass(frozen=True)
class Attacks:
    """All attackers, from the one on the clear audio to the best informed."""

    speakers: int
    notes: tuple[str, ...]  # why the figures may be off
    strongest: str
    attackers: Mapping[str, Attacker]
    targets_eer: float | None  # from the choice of target voices alone
    by_target: Mapping[str, TargetFigures]
    inversion: Mapping[str, Inversion | NotMeasured]  # by verifier

    @property
    def pooled(self) -> Estimate | None:
        """The lowest error rate on pooled anonymized clips."""
        found = (own.eer_pooled for name, own in self.attackers.items() if name != CLEAR)
        return min(filter(None, found), key=lambda rate: rate.value, default=None)

    @property
    def is_weak(self) -> bool:
        """Whether the attackers fail even on the clear audio, so that their failure shows little."""
        return self.attackers[CLEAR].eer.value > REAL_ATTACKER

    @property
    def recognition(self) -> Recognition:
        """How well speakers are still recognized. Doubtful figures never reassure."""
        errors = [self.attackers[self.strongest].eer, *filter(None, [self.pooled])]
        found = recognition(errors, [own.d_sys for name, own in self.attackers.items() if name != CLEAR])
        is_doubtful = self.is_weak or self.notes
        return Recognition.NOT_RULED_OUT if found is Recognition.HARDLY and is_doubtful else found


@dataclass(frozen=True)
class Words:
    """Word error rates. Where the corpus has no text, the clear audio's transcript is the reference."""

    whisper: str
    language: str
    recordings: int
    words: int
    clear: float | None
    anonymized: float | None
    rise: float
    rise_interval: tuple[float, float] | None  # it needs four speakers


@dataclass(frozen=True)
class Pitch:
    """The mean correlation of F0 before and after, over all frames and over voiced ones."""

    correlation: float
    voiced_correlation: float


@dataclass(frozen=True)
class ConditionRun:
    """The headline detector, trained and tested on one version of the corpus."""

    auc: Estimate | None
    balanced_accuracy: Estimate | None
    run: str  # the name of its folder


class Survival(Enum):
    """Can the condition still be studied in the anonymized audio?"""

    PROBABLY = auto()
    LESS_WELL = auto()
    NO_EVIDENCE = auto()


@dataclass(frozen=True)
class Condition:
    """The same study on the clear and on the anonymized audio."""

    clear: ConditionRun
    anonymized: ConditionRun
    pairing: Paired | Unpaired
    overview: Overview  # of the study on the anonymized audio

    @property
    def change(self) -> Estimate | None:
        """The paired change in AUC."""
        return self.pairing.gain.auc if isinstance(self.pairing, Paired) else None

    @property
    def survival(self) -> Survival:
        """Whether the anonymized audio still gives an AUC above chance."""
        if not self.anonymized.auc or self.anonymized.auc.low <= 0.5:
            return Survival.NO_EVIDENCE
        return Survival.LESS_WELL if self.change and self.change.high < 0 else Survival.PROBABLY


@dataclass(frozen=True)
class AssessedSpeaker:
    """One subject's worst figures among all attackers, and the error rates on their words."""

    subject: str
    alias: str
    eer: float | None
    linkability: float | None
    wer_clear: float | None
    wer_anonymized: float | None


@dataclass(frozen=True)
class AssessmentResults:
    """All that `gbvvc assess` finds. Only `speakers` names anybody."""

    settings: Mapping[str, Any]  # those that shaped the sound
    corpus: str  # a digest, which tells one corpus's assessments from another's
    recordings: int
    attacks: Attacks | NotMeasured
    within: str | None  # what the compared speakers share
    words: Words | None
    pitch: Pitch
    condition: Condition | None
    speakers: tuple[AssessedSpeaker, ...]  # the most linkable first
