"""The answers that an `Evaluation` allows, as data. The report puts them into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from gbvvc_jax.evaluation.types import BaselineKind, Estimate, Evaluation, Gain, Performance, PermutationTest

ALPHA = 0.05
AS_WELL = 0.02  # a baseline that comes this close does as well


class Detection(Enum):
    """Is the condition detected beyond chance?"""

    DETECTED = auto()  # by the permutation test
    PROBABLE = auto()  # by the AUC's interval alone
    CONFOUNDED = auto()  # the classes differ, but a covariate may be why
    NO_EVIDENCE = auto()
    BELOW_CHANCE = auto()
    TOO_EARLY = auto()
    UNKNOWN = auto()


class Confounding(Enum):
    """Could something other than the condition explain it?"""

    LIKELY = auto()
    POSSIBLE = auto()
    NO_SIGN = auto()
    HARDLY_CHECKED = auto()  # there are only facts of recording to go by
    NO_COVARIATES = auto()
    TOO_EARLY = auto()
    NOT_CHECKED = auto()


class OverLinear(Enum):
    """Is the network better than logistic regression?"""

    BETTER = auto()
    NO_EVIDENCE = auto()
    AT_CHANCE = auto()  # it leads, but does not itself beat chance
    AS_GOOD = auto()
    WORSE = auto()
    TOO_EARLY = auto()
    NOT_CHECKED = auto()


class Adversary(Enum):
    """Did the adversary help to detect the condition?"""

    HELPED = auto()
    PERHAPS = auto()  # one of two tests says so
    MIXED = auto()  # the two tests disagree
    NO_EVIDENCE = auto()
    AT_CHANCE = auto()  # the detector gains, but does not beat chance
    HARMED = auto()
    TOO_EARLY = auto()
    NOT_CHECKED = auto()


class Standing(Enum):
    """How a baseline does beside the headline detector."""

    BETTER = auto()
    AS_GOOD = auto()
    NOT_CLEARLY_WORSE = auto()


Figure = Literal["auc", "balanced_accuracy"]


@dataclass(frozen=True)
class Rival:
    """A baseline that beats chance and that the network does not clearly beat, and in which figure."""

    standing: Standing
    figure: Figure


@dataclass(frozen=True)
class Findings:
    """The answers to a study's questions.

    Attributes:
        detection: Whether the condition is detected.
        confounding: Whether a covariate could explain that.
        over_linear: Whether the network beats logistic regression.
        adversary: Whether the headline detector beats the reference detector.
        is_tested: Whether there are enough permutations for the test to reach 0.05.
        rivals: The baselines that a reader must be warned of.
        differing: The covariates in which the classes differ, the strongest first.
        nested: Those among them of which no value occurs in two classes.
    """

    detection: Detection
    confounding: Confounding
    over_linear: OverLinear
    adversary: Adversary
    is_tested: bool
    rivals: Mapping[BaselineKind, Rival]
    differing: tuple[str, ...]
    nested: tuple[str, ...]


def findings_of(evaluation: Evaluation) -> Findings:
    """Answer a study's questions. No answer says more than its test allows, and a partial run gives none."""
    test, checks = evaluation.retraining.permutation, evaluation.covariates
    tested = sorted(((c.p_value, c.name) for c in checks if c.p_value is not None), key=lambda pair: pair[0])
    significant = [name for p_value, name in tested if p_value * len(tested) < ALPHA]  # Bonferroni's rule
    nested = tuple(check.name for check in checks if check.nested)
    differing = tuple(dict.fromkeys([*significant, *nested]))
    rivals = {
        kind: rival
        for kind in (BaselineKind.CONFOUNDS, BaselineKind.LOGISTIC)
        if (rival := _rival(evaluation, kind))
    }
    # Nesting counts too, however little a model can learn from its groups.
    is_confounded = BaselineKind.CONFOUNDS in rivals or bool(nested)
    return Findings(
        _detection(evaluation, is_confounded),
        _confounding(evaluation, is_confounded, bool(differing)),
        _over_linear(evaluation),
        _adversary(evaluation),
        _can_decide(test),
        rivals,
        differing,
        nested,
    )


def _can_decide(test: PermutationTest) -> bool:
    return test.p_value is not None and (1 + test.failed) / (1 + len(test.null)) <= ALPHA


def _is_above(figure: Estimate | None, chance: float) -> bool:
    return figure is not None and figure.low > chance


def _beats_chance(figures: Performance, classes: int) -> bool:
    return _is_above(figures.auc, 0.5) or _is_above(figures.balanced_accuracy, 1 / classes)


def _rival(evaluation: Evaluation, kind: BaselineKind) -> Rival | None:
    baseline = evaluation.baseline(kind)
    if not baseline or not _beats_chance(baseline.performance, len(evaluation.overview.classes)):
        return None
    # Holding out one subject lowers the pooled AUC of a coarse covariate but not its votes, so both count.
    names: list[Figure] = ["auc", "balanced_accuracy"] if kind is BaselineKind.CONFOUNDS else ["auc"]
    leads: dict[Figure, Estimate] = {name: getattr(baseline.gain, name) for name in names}
    if leads["auc"].value < -AS_WELL:
        return Rival(Standing.BETTER, "auc")
    if close := [name for name, lead in leads.items() if lead.value <= AS_WELL]:
        return Rival(Standing.AS_GOOD, close[0])
    if doubtful := [name for name, lead in leads.items() if lead.low <= 0]:
        return Rival(Standing.NOT_CLEARLY_WORSE, doubtful[0])
    return None


def _detection(evaluation: Evaluation, is_confounded: bool) -> Detection:
    test = evaluation.retraining.permutation
    if not evaluation.headline or not (auc := evaluation.headline.auc):
        return Detection.UNKNOWN
    if evaluation.overview.partial:
        return Detection.TOO_EARLY
    if is_tested := _can_decide(test):
        is_detected = (test.p_value or 1) <= ALPHA and auc.value > 0.5
    else:  # too few permutations cannot show an effect, but one that does as well casts doubt on it
        is_detected = auc.low > 0.5 and test.as_good == test.failed
    if not is_detected:
        return Detection.BELOW_CHANCE if auc.high < 0.5 else Detection.NO_EVIDENCE
    return Detection.CONFOUNDED if is_confounded else Detection.DETECTED if is_tested else Detection.PROBABLE


def _confounding(evaluation: Evaluation, is_confounded: bool, do_classes_differ: bool) -> Confounding:
    used = [check for check in evaluation.covariates if not check.left_out]
    if evaluation.statistics and not used:
        return Confounding.NO_COVARIATES
    if not (baseline := evaluation.baseline(BaselineKind.CONFOUNDS)):
        return Confounding.NOT_CHECKED
    if evaluation.overview.partial:
        return Confounding.TOO_EARLY
    if is_confounded:
        return Confounding.LIKELY
    if do_classes_differ or _beats_chance(baseline.performance, len(evaluation.overview.classes)):
        return Confounding.POSSIBLE
    return Confounding.NO_SIGN if any(check.given for check in used) else Confounding.HARDLY_CHECKED


def _headline_beats_chance(evaluation: Evaluation) -> bool:
    return evaluation.headline is not None and _is_above(evaluation.headline.auc, 0.5)


def _over_linear(evaluation: Evaluation) -> OverLinear:
    baseline = evaluation.baseline(BaselineKind.LOGISTIC)
    if not baseline or not (lead := baseline.gain.auc):
        return OverLinear.NOT_CHECKED
    if evaluation.overview.partial:
        return OverLinear.TOO_EARLY
    if lead.value <= AS_WELL:
        return OverLinear.WORSE if lead.value < -AS_WELL else OverLinear.AS_GOOD
    if lead.low <= 0:
        return OverLinear.NO_EVIDENCE
    return OverLinear.BETTER if _headline_beats_chance(evaluation) else OverLinear.AT_CHANCE


def _adversary(evaluation: Evaluation) -> Adversary:
    if not evaluation.statistics:
        return Adversary.NOT_CHECKED
    if evaluation.overview.partial:
        return Adversary.TOO_EARLY
    tests = _signs_of_tests(evaluation.statistics.gain)
    if sum(tests) < 0:
        return Adversary.HARMED
    if not sum(tests):
        return Adversary.MIXED if any(tests) else Adversary.NO_EVIDENCE
    if not _headline_beats_chance(evaluation):
        return Adversary.AT_CHANCE
    return Adversary.HELPED if all(tests) else Adversary.PERHAPS


def _signs_of_tests(gain: Gain) -> tuple[int, int]:
    """Give 1 for a gain, -1 for a loss and 0 for neither, by McNemar's test and by the paired AUC."""
    by_votes = (gain.mcnemar_p < ALPHA) * (1 if gain.won > gain.lost else -1)
    return by_votes, (gain.auc.low > 0) - (gain.auc.high < 0) if gain.auc else 0
