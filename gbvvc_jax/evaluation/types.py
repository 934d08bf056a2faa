"""`Evaluation`: every figure of a study. It names nobody, and a figure that cannot be given is None."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from gbvvc_jax.confounds.association import Association
from gbvvc_jax.training.protocol import Protocol

ENOUGH = 10  # shuffles that do as well as the true labels, at which a sequential test stops


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Overview:
    """What was studied, and how much of the cross-validation succeeded."""

    synthetic: bool
    partial: bool  # a fold failed, or `split.limit` was set
    subjects: int
    scored_subjects: int
    rows: int
    rows_are_recordings: bool  # the table had no recording column
    validation_shares_files: bool  # some file has both training and validation rows
    classes: tuple[str, ...]
    positive: str
    folds: int
    failed_folds: tuple[int, ...]  # counted from 1
    model: Literal["saved", "failed", "none"]  # the one that is trained on all subjects


@dataclass(frozen=True)
class DetectorMeans:
    """The figures that the paper gives of a detector, over the held-out subjects."""

    frame_accuracy: float | None
    subject_accuracy: float | None
    auc: float | None


@dataclass(frozen=True)
class EncoderMeans:
    """How often the speaker of a row is named from an encoder's embedding."""

    accuracy: float | None  # by the speaker head that the protocol trains on it
    strong_accuracy: float | None  # by the better of the strong probe's network and linear discriminant


@dataclass(frozen=True)
class Means:
    """One cross-validation in brief. Both mappings are by the key of a model in the protocol."""

    detectors: Mapping[str, DetectorMeans]
    encoders: Mapping[str, EncoderMeans]


@dataclass(frozen=True)
class Performance:
    """How well a detector classes held-out subjects. docs/statistics.md defines each figure."""

    frame_accuracy: Estimate | None
    subject_accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    f1: Estimate | None
    auc: Estimate | None
    brier: Estimate | None
    calibration_error: Estimate | None


@dataclass(frozen=True)
class Gain:
    """One detector's figures minus another's, paired by subject."""

    auc: Estimate | None
    subject_accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    won: int  # subjects whom only the first classes right
    lost: int  # and only the second
    mcnemar_p: float


@dataclass(frozen=True)
class Confusion:
    """Counts by true class, then by the class that was given."""

    subjects: tuple[tuple[int, ...], ...]
    rows: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Statistics:
    """The protocol's detectors, by their keys. `gain` is the headline's over the reference detector."""

    detectors: Mapping[str, Performance]
    gain: Gain
    confusion: Mapping[str, Confusion]


class BaselineKind(StrEnum):
    """The simpler models that the headline detector has to beat."""

    PRIOR = "prior"
    LOGISTIC = "logistic"
    CONFOUNDS = "confounds"
    NON_SPEECH = "non_speech"


@dataclass(frozen=True)
class Baseline:
    """A simpler model on the same folds. `gain` is the headline detector's over it."""

    performance: Performance
    gain: Gain
    row_step: int | None = None  # logistic regression is fitted to one in so many of each subject's rows


@dataclass(frozen=True)
class Roc:
    """The corners of a ROC curve."""

    false_positive_rate: tuple[float, ...]
    sensitivity: tuple[float, ...]


@dataclass(frozen=True)
class Subgroup:
    """The headline detector among the subjects who share a value of a covariate."""

    name: str
    subjects: int
    positives: int
    subject_accuracy: Estimate | None
    auc: Estimate | None


@dataclass(frozen=True, kw_only=True)
class CovariateCheck(Association):
    """Whether the classes differ in a covariate."""

    given: bool  # by the user, and not a fact of recording such as the number of rows
    left_out: str | None  # why it is not treated as a possible confound
    missing: int
    subgroups: tuple[Subgroup, ...]
    means: tuple[float | None, ...] = ()  # of a recording condition, in each class


@dataclass(frozen=True)
class Adjusted:
    """The headline detector beyond some covariates. Where the classes hardly overlap, it has no figures."""

    covariates: tuple[str, ...]
    subjects: int  # who have a value of each. The figures are of them alone
    overlap: float = 0  # from 1, where the covariates tell nothing of the class, to 0, where they tell all
    auc: Estimate | None = None  # among people who are alike in them
    gain: Estimate | None = None  # what its score adds to the AUC of a model of them
    covariates_auc: float | None = None  # that model's own
    logistic_auc: Estimate | None = None  # the logistic baseline's, among people who are alike
    propensities: tuple[tuple[int, ...], ...] = ()  # positive subjects, then others, in each tenth of chance


@dataclass(frozen=True)
class Remainder:
    """The share of an unlearned covariate's variance within the classes that a linear probe explains."""

    name: str
    features: float | None = None
    embedding: float | None = None
    score: float | None = None


@dataclass(frozen=True)
class GroupMean:
    """The mean severity of some subjects."""

    subjects: int
    mean: float | None


@dataclass(frozen=True)
class SeverityFigures:
    """The severity of the cases whom a detector classes right and wrong, and its correlation with scores."""

    right: GroupMean
    wrong: GroupMean
    welch_p: float | None
    spearman: Estimate | None
    spearman_p: float | None


@dataclass(frozen=True, kw_only=True)
class Severity:
    """Whether more severe cases are detected more often."""

    column: str
    subjects: int
    disagreements: int | None = None  # cases whom only one of the reference and the headline detects
    detectors: Mapping[str, SeverityFigures]


@dataclass(frozen=True)
class Effect:
    """How one feature differs between the positive class and the rest. docs/clinical.md defines the figures.

    Its intervals and `p_corrected` are corrected for all the features that were compared.
    """

    name: str
    positives: int  # subjects who have a value
    others: int
    typical_positive: float | None = None  # a trimmed mean
    typical_other: float | None = None
    difference: Estimate | None = None  # Hodges and Lehmann's shift, in the feature's units
    cliffs_delta: Estimate | None = None
    p_value: float | None = None
    p_corrected: float | None = None
    score_correlation: Estimate | None = None  # Spearman's with the headline's score, within classes
    mostly_tied: bool = False  # over half of either group share one value


@dataclass(frozen=True)
class Effects:
    """What carries the effect."""

    compared: int  # the features that vary, and that enough subjects of both groups have
    features: tuple[Effect, ...]  # all that have a meaningful name, the clearest difference first


@dataclass(frozen=True)
class Seeds:
    """The same cross-validation under several seeds. Each tuple has an entry for each."""

    values: tuple[int, ...]
    failed_folds: tuple[int, ...]
    means: tuple[Means, ...]


@dataclass(frozen=True)
class PermutationTest:
    """A detector's AUC, beside those that it reaches when retrained on shuffled labels."""

    observed: float | None
    null: tuple[float | None, ...]  # None where a fold of that permutation failed
    within: tuple[str, ...] = ()  # the covariates in whose strata the labels were shuffled
    most: int = 0  # permutations that the linear model's sequential test may take. 0 for the network's test

    @property
    def is_linear(self) -> bool:
        """Whether only the detector's linear model was retrained. That test alone is sequential."""
        return self.most > 0

    @property
    def stopped_early(self) -> bool:
        """Whether the test is sequential, and `ENOUGH` permutations did as well."""
        return self.is_linear and self.as_good >= ENOUGH

    @property
    def failed(self) -> int:
        """The number of permutations with a failed fold."""
        return self.null.count(None)

    @property
    def as_good(self) -> int:
        """The number of permutations that did as well as the true labels. A failed one counts."""
        return sum(auc is None or auc >= (self.observed or 0) - 1e-12 for auc in self.null)

    @property
    def p_value(self) -> float | None:
        """The true labels count as one permutation, which keeps the test exact (Phipson and Smyth, 2010)."""
        if not self.null or self.observed is None:
            return None
        return (
            self.as_good / len(self.null) if self.stopped_early else (1 + self.as_good) / (1 + len(self.null))
        )


@dataclass(frozen=True)
class Candidate:
    """A value of lambda, the number of folds that chose it, and what it would have scored in all."""

    weight: float
    chosen: int
    auc: float | None
    strong_accuracy: float | None


@dataclass(frozen=True)
class Selection:
    """What the folds chose on their set-aside subjects."""

    weights: tuple[Candidate, ...]
    epochs: tuple[int, ...]  # one for each fold
    set_aside: float  # the share of training subjects


@dataclass(frozen=True)
class Retraining:
    """What further seeds, permutations and values of lambda add to the main cross-validation."""

    seeds: Seeds | None = None
    permutation: PermutationTest = PermutationTest(None, ())
    selection: Selection | None = None


@dataclass(frozen=True)
class Evaluation:
    """Every figure of a study.

    Attributes:
        protocol: The models that the figures are of.
        overview: Counts and class names.
        means: The paper's figures.
        statistics: Figures with intervals, and paired tests. None if no subject was scored.
        baselines: None if no subject was scored, or if scikit-learn was missing.
        roc: By the key of a detector or a baseline.
        covariates: Those that vary between subjects, or were left out.
        severity: None unless `data.severity` names a column.
        retraining: Figures of further cross-validations.
        effects: None if no subject was scored, or if an earlier release wrote the results.
        adjusted: None if there is nothing to adjust for.
        adjusted_for_all: The same with every other covariate that may differ between the classes, if any.
        equipment_auc: How well the equipment alone tells the class, if it differs.
        unlearned: The covariates that training unlearned, and what is left of them.
    """

    protocol: Protocol = field(repr=False)
    overview: Overview
    means: Means
    statistics: Statistics | None = None
    baselines: Mapping[BaselineKind, Baseline] | None = None
    roc: Mapping[str, Roc] = field(default_factory=dict, repr=False)
    covariates: tuple[CovariateCheck, ...] = ()
    severity: Severity | None = None
    retraining: Retraining = Retraining()
    effects: Effects | None = field(default=None, repr=False)
    adjusted: Adjusted | None = None
    adjusted_for_all: Adjusted | None = None
    equipment_auc: float | None = None
    unlearned: tuple[Remainder, ...] = ()

    @property
    def headline(self) -> Performance | None:
        """The figures of the detector that the study reports."""
        return self.statistics.detectors[self.protocol.headline.key] if self.statistics else None

    def baseline(self, kind: BaselineKind) -> Baseline | None:
        """Return a baseline, if it was fitted and has an AUC."""
        found = (self.baselines or {}).get(kind)
        return found if found and found.performance.auc else None
