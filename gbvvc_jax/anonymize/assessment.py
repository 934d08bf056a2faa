"""The results of `gbvvc assess`: what anonymization hid, and what it kept.

EER is the equal error rate, `d_sys` is linkability, and WER is the word error rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from gbvvc_jax.evaluation.comparison import Paired, Unpaired
from gbvvc_jax.evaluation.types import Estimate, Overview
from gbvvc_jax.privacy.findings import Recognition, recognition
from gbvvc_jax.privacy.types import Histogram, Inversion, NotMeasured

CLEAR = "clear"  # the attacker of the original audio, beside those of the anonymized audio
STRONG_ATTACKER_EER = 0.05  # an attacker counts as strong up to this EER on the clear audio


@dataclass(frozen=True)
class VerifierFigures:
    """One attacker's figures with one speaker verifier."""

    eer: float
    d_sys: float
    eer_pooled: float | None


@dataclass(frozen=True)
class Attacker:
    """One attacker's figures, each with the verifier that does best on it."""

    eer: Estimate  # on single clips
    d_sys: Estimate
    min_cllr: Estimate
    eer_pooled: Estimate | None  # on half of a speaker's clips, averaged
    verifier: str  # the one with the lowest `eer`
    histogram: Histogram
    verifiers: Mapping[str, VerifierFigures]


@dataclass(frozen=True)
class TargetFigures:
    """The figures of the clips that were given one target voice."""

    clips: int
    eer: float | None
    d_sys: float | None
    wer: float | None = None


@dataclass(frozen=True)
class Doubts:
    """Why the attackers' figures may be off."""

    untested_speakers: int  # who have too little speech
    shares_sessions: bool  # some speakers have one file, whose clips are compared with each other
    outside: NotMeasured | None  # why the user's own verifier could not attack


@dataclass(frozen=True)
class Attacks:
    """The figures of all attackers, from the one on the clear audio to the best informed."""

    speakers: int
    doubts: Doubts
    strongest: str  # the attacker with the lowest EER on the anonymized audio
    attackers: Mapping[str, Attacker]
    targets_eer: float | None  # from the choice of target voices alone
    by_target: Mapping[str, TargetFigures]
    inversion: Mapping[str, Inversion | NotMeasured]  # by verifier

    @property
    def pooled(self) -> Estimate | None:
        """The lowest EER of any attacker who averages several anonymized clips of a speaker."""
        found = (own.eer_pooled for name, own in self.attackers.items() if name != CLEAR)
        return min(filter(None, found), key=lambda rate: rate.value, default=None)

    @property
    def is_weak(self) -> bool:
        """Whether the attackers fail even on the clear audio, so that their failure shows little."""
        return self.attackers[CLEAR].eer.value > STRONG_ATTACKER_EER

    @property
    def recognition(self) -> Recognition:
        """How well speakers are still recognized. Doubtful figures never give the most reassuring verdict."""
        errors = [self.attackers[self.strongest].eer, *filter(None, [self.pooled])]
        found = recognition(errors, [own.d_sys for name, own in self.attackers.items() if name != CLEAR])
        is_doubtful = self.is_weak or any(vars(self.doubts).values())
        return Recognition.NOT_RULED_OUT if found is Recognition.HARDLY and is_doubtful else found


@dataclass(frozen=True)
class Words:
    """Word error rates. Where the corpus has no text, the clear audio's transcript is the reference."""

    whisper: str  # the name of the model that transcribed
    language: str
    recordings: int
    words: int  # in the reference
    clear: float | None  # None where the clear audio's transcript is the reference
    anonymized: float | None
    rise: float  # the errors that anonymization added, per word
    rise_interval: tuple[float, float] | None  # 95%; it needs four speakers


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
    """Whether the condition can still be studied in the anonymized audio."""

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
    """The results of `gbvvc assess`. Only `speakers` names anybody."""

    settings: Mapping[str, Any]  # those that shaped the sound
    corpus: str  # a digest, which tells one corpus's assessments from another's
    recordings: int
    attacks: Attacks | NotMeasured
    within: str | None  # what the compared speakers share
    words: Words | None
    pitch: Pitch
    condition: Condition | None
    speakers: tuple[AssessedSpeaker, ...]  # the most linkable first
