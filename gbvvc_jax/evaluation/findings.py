"""The answers that an `Evaluation` allows, as data. The report puts them into words."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from gbvvc_jax.confounds.association import differing
from gbvvc_jax.confounds.choice import UNREADABLE
from gbvvc_jax.confounds.conditions import CODEC, CONDITIONS, NO_PAUSES, is_noise_floor
from gbvvc_jax.confounds.covariate import Kind, is_stated
from gbvvc_jax.evaluation.types import BaselineKind, Estimate, Evaluation, Gain, Performance, PermutationTest
from gbvvc_jax.support.numbers import ALPHA

AS_WELL = 0.02  # a baseline that comes this close does as well
# A detector may hear equipment better than it is measured, so adjusting cannot be trusted from this AUC up.
MOST_FROM_EQUIPMENT = 0.7


class Detection(Enum):
    """Is the condition detected? Each answer is a verdict and its reason."""

    DETECTED = "yes", "the permutation test finds it"
    BY_INTERVAL = "yes", "the AUC's interval lies above chance"
    NO_EVIDENCE = "no", "chance alone could give this result"
    BELOW_CHANCE = "no", "the detector does worse than chance"
    EXPLAINED = "no", "covariates can explain the difference between the classes"
    EQUIPMENT = "unclear", "the classes were recorded differently"
    NO_OVERLAP = "unclear", "the classes hardly overlap in their covariates"
    CONFOUNDED = "unclear", "covariates that were not adjusted for could explain it"
    UNRESOLVED = "unclear", "the classes differ, but too few people are alike to rule the covariates out"
    DISPUTED = "unclear", "the permutation test and the AUC's interval disagree"
    TOO_EARLY = "unclear", "only some subjects were scored"
    UNKNOWN = "unclear", "that takes scored subjects with and without the condition"

    def __init__(self, detected: str, reason: str):
        self.detected, self.reason = detected, reason


class Confounding(Enum):
    """Could something other than the condition explain it?"""

    LIKELY = auto()
    POSSIBLE = auto()
    NOT_ALL = auto()  # the classes differ in covariates, and the effect remains beyond them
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
    UNLIKE = auto()  # logistic regression may use the covariates that the network unlearned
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
        differing: The possible confounds in which the classes differ, the strongest first.
        equipment: Those among them that only the equipment or the room can cause.
        nested: Those among them of which no value occurs in two classes.
        may_follow: The recording conditions that differ too, but that the condition may truly change.
        figure: The key in `results.json` of the figure that the verdict rests on.
    """

    detection: Detection
    confounding: Confounding
    over_linear: OverLinear
    adversary: Adversary
    is_tested: bool
    rivals: Mapping[BaselineKind, Rival]
    differing: tuple[str, ...]
    equipment: tuple[str, ...]
    nested: tuple[str, ...]
    may_follow: tuple[str, ...]
    figure: str


def findings_of(evaluation: Evaluation) -> Findings:
    """Answer a study's questions. No answer says more than its test allows, and a partial run gives none."""
    kinds = {check.name: check.kind for check in evaluation.covariates}
    names = differing_in(evaluation)
    confounds = tuple(name for name in names if kinds[name] is not Kind.VOICE)
    nested = tuple(check.name for check in evaluation.covariates if check.nested)
    rivals = {
        kind: rival
        for kind in (BaselineKind.CONFOUNDS, BaselineKind.LOGISTIC)
        if (rival := _rival(evaluation, kind))
    }
    is_unlike = any(each.name in confounds for each in evaluation.unlearned)
    # Nesting counts too, however little a model can learn from its groups.
    is_rivalled = BaselineKind.CONFOUNDS in rivals or bool(nested)
    detection = _detection(evaluation, confounds, nested, is_rivalled)
    if is_unlike:
        rivals.pop(BaselineKind.LOGISTIC, None)
    if detection.detected == "yes":  # the effect has been shown beyond them
        rivals.pop(BaselineKind.CONFOUNDS, None)
    return Findings(
        detection=detection,
        confounding=_confounding(evaluation, detection, is_rivalled, bool(confounds)),
        over_linear=_over_linear(evaluation, is_unlike),
        adversary=_adversary(evaluation),
        is_tested=_can_decide(evaluation.retraining.permutation),
        rivals=rivals,
        differing=confounds,
        equipment=tuple(name for name in names if kinds[name] is Kind.EQUIPMENT),
        nested=nested,
        may_follow=tuple(name for name in names if kinds[name] is Kind.VOICE),
        figure=_deciding_figure(evaluation, detection),
    )


def control_beats_chance(evaluation: Evaluation) -> bool:
    """Tell whether the pauses alone tell the class."""
    control = evaluation.baseline(BaselineKind.NON_SPEECH)
    return control is not None and _is_above(control.performance.auc, 0.5)


def differing_in(evaluation: Evaluation) -> list[str]:
    """Name the covariates that differ. The control can find a noise floor that no single band shows."""
    floor = [c.name for c in evaluation.covariates if is_noise_floor(c.name, c.kind)]
    found = differing(evaluation.covariates)
    # The noise floor leads: it is the likeliest to be heard.
    return list(
        dict.fromkeys([*floor * (control_beats_chance(evaluation) or bool({*floor} & {*found})), *found])
    )


def unchecked(evaluation: Evaluation) -> tuple[str, ...]:
    """Name the possible confounds that could not be checked. Without audio, all the equipment is."""
    is_measured = any(not is_stated(c.name, c.kind) for c in evaluation.covariates)
    names = (*(each.name for each in CONDITIONS if each.is_equipment), CODEC)
    found = tuple(
        c.name
        for c in evaluation.covariates
        if c.kind is not Kind.VOICE and c.left_out in (NO_PAUSES, UNREADABLE)
    )
    return found if is_measured else (*names, *found)


def _deciding_figure(evaluation: Evaluation, detection: Detection) -> str:
    of_adjusted = "adjusted" if evaluation.adjusted else ""
    if detection is Detection.EQUIPMENT:
        return "equipment_auc"
    if detection is Detection.NO_OVERLAP and of_adjusted:
        return "adjusted.overlap"
    if detection is Detection.CONFOUNDED and (everything := evaluation.adjusted_for_all):
        return f"adjusted_for_all.{'auc' if everything.auc else 'overlap'}"
    return f"{of_adjusted or f'statistics.{evaluation.protocol.headline.key}'}.auc"


def _can_decide(test: PermutationTest) -> bool:
    return test.p_value is not None and (1 + test.failed) / (1 + max(len(test.null), test.most)) <= ALPHA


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


def _detection(
    evaluation: Evaluation, confounds: Sequence[str], nested: Sequence[str], is_rivalled: bool
) -> Detection:
    adjusted, everything = evaluation.adjusted, evaluation.adjusted_for_all
    if not evaluation.headline or not (plain := evaluation.headline.auc):
        return Detection.UNKNOWN
    if evaluation.overview.partial:
        return Detection.TOO_EARLY
    if (evaluation.equipment_auc or 0) >= MOST_FROM_EQUIPMENT:
        return Detection.EQUIPMENT
    names = {*(adjusted.covariates if adjusted else ())}
    if not (auc := adjusted.auc if adjusted else plain) or names & {*nested}:
        return Detection.NO_OVERLAP
    found = _beyond_chance(auc, evaluation.retraining.permutation, names)
    if found is Detection.NO_EVIDENCE and plain.low > 0.5 and names:
        return Detection.EXPLAINED if auc.high < plain.value else Detection.UNRESOLVED
    if found.detected == "yes" and ({*confounds} - names or is_rivalled):
        # Results of an earlier release have no adjusted figures at all.
        remains = _is_above(everything.auc, 0.5) if everything else bool(adjusted)
        return found if remains and not nested else Detection.CONFOUNDED
    return found


def _beyond_chance(auc: Estimate, test: PermutationTest, adjusted: Set[str]) -> Detection:
    if not _can_decide(test):  # too few permutations cannot show an effect, but one as good casts doubt on it
        if auc.low > 0.5 and test.as_good == test.failed:
            return Detection.BY_INTERVAL
    elif (test.p_value or 1) <= ALPHA:
        # A test that did not allow for a covariate may have found just that.
        if auc.value > 0.5 if adjusted <= {*test.within} else auc.low > 0.5:
            return Detection.DETECTED
    elif test.is_linear and auc.low > 0.5:  # the network may find what its linear model does not
        return Detection.DISPUTED
    return Detection.BELOW_CHANCE if auc.high < 0.5 else Detection.NO_EVIDENCE


def _confounding(
    evaluation: Evaluation, detection: Detection, is_rivalled: bool, do_classes_differ: bool
) -> Confounding:
    if detection in (Detection.EQUIPMENT, Detection.CONFOUNDED, Detection.EXPLAINED):
        return Confounding.LIKELY
    if detection in (Detection.NO_OVERLAP, Detection.UNRESOLVED):
        return Confounding.LIKELY if do_classes_differ else Confounding.POSSIBLE
    used = [check for check in evaluation.covariates if not check.left_out]
    if evaluation.statistics and not used:
        return Confounding.NO_COVARIATES
    if evaluation.baselines is None or detection is Detection.UNKNOWN:
        return Confounding.NOT_CHECKED
    if evaluation.overview.partial:
        return Confounding.TOO_EARLY
    if detection.detected == "yes" and (is_rivalled or do_classes_differ):
        return (
            Confounding.NOT_ALL
            if evaluation.adjusted or evaluation.adjusted_for_all
            else Confounding.POSSIBLE
        )
    if is_rivalled:
        return Confounding.LIKELY
    baseline, classes = evaluation.baseline(BaselineKind.CONFOUNDS), len(evaluation.overview.classes)
    if do_classes_differ or (baseline and _beats_chance(baseline.performance, classes)):
        return Confounding.POSSIBLE
    return Confounding.NO_SIGN if any(check.given for check in used) else Confounding.HARDLY_CHECKED


def _headline_beats_chance(evaluation: Evaluation) -> bool:
    return evaluation.headline is not None and _is_above(evaluation.headline.auc, 0.5)


def _over_linear(evaluation: Evaluation, is_unlike: bool) -> OverLinear:
    baseline = evaluation.baseline(BaselineKind.LOGISTIC)
    if not baseline or not (lead := baseline.gain.auc):
        return OverLinear.NOT_CHECKED
    if evaluation.overview.partial:
        return OverLinear.TOO_EARLY
    if is_unlike:
        return OverLinear.UNLIKE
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
