"""`Predictions` to an `Evaluation`: intervals, paired tests, baselines, confounds, subgroups and severity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.columns import NamedColumns, parse_numbers
from gbvvc_jax.confounds.covariate import Covariate, Kind
from gbvvc_jax.corpus.sessions import row_files
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.confounding import beyond_covariates, check, equipment_auc
from gbvvc_jax.evaluation.effects import effects
from gbvvc_jax.evaluation.findings import control_beats_chance, differing_in
from gbvvc_jax.evaluation.scores import HeldOut, Scores, score_subjects
from gbvvc_jax.evaluation.severity import severity_figures
from gbvvc_jax.evaluation.statistics import Sample, confusion
from gbvvc_jax.evaluation.types import (
    Baseline,
    BaselineKind,
    Confusion,
    Estimate,
    Evaluation,
    Overview,
    Retraining,
    Severity,
    Statistics,
)
from gbvvc_jax.support.threads import one_blas_thread
from gbvvc_jax.training.predictions import Predictions
from gbvvc_jax.training.protocol import Protocol


def evaluate(predictions: Predictions, columns: NamedColumns, retraining: Retraining) -> Evaluation:
    """Work out every figure of a study.

    Args:
        predictions: The main cross-validation.
        columns: The covariates that the user named as a severity score, as consequences or to adjust for.
        retraining: The figures of further cross-validations, which are passed on as they are.

    Returns:
        The evaluation. Without scikit-learn it has no baselines.
    """
    corpus, protocol, held_out = predictions.corpus, predictions.protocol, score_subjects(predictions)
    in_brief = Evaluation(protocol, _overview(predictions, held_out), held_out.means(), retraining=retraining)
    if not len(held_out.subject):
        return in_brief
    sample, headline = Sample(held_out.truth, held_out.positive), held_out.detectors[protocol.headline.key]
    confounds, truth = Confounds.of(corpus, columns), corpus.subjects.class_numbers
    known = confounds.known(truth)
    baselines, their_scores = _baselines(corpus, held_out, known, sample, headline)
    ranked = {**held_out.detectors, **their_scores} if sample.fewest else {}
    evaluation = replace(
        in_brief,
        statistics=_statistics(predictions, held_out, sample),
        baselines=baselines,
        roc={str(key): sample.roc(scores) for key, scores in ranked.items()},
        covariates=tuple(check(each, truth, held_out, headline) for each in known),
        severity=_severity(corpus.subjects, columns.severity, protocol, held_out),
        effects=effects(corpus, held_out, headline.ranking),
    )
    if not sample.fewest:
        return evaluation
    chosen, rankings = confounds.adjusted(truth), {key: own.ranking for key, own in their_scores.items()}
    equipment = [c for c in known if c.kind is Kind.EQUIPMENT and c.name in differing_in(evaluation)]
    control = rankings[BaselineKind.NON_SPEECH] if control_beats_chance(evaluation) else None
    with one_blas_thread():
        adjusted, for_all = beyond_covariates(
            known,
            chosen,
            evaluation.covariates,
            held_out,
            headline.ranking,
            rankings.get(BaselineKind.LOGISTIC),
        )
        by_equipment = equipment_auc(equipment, chosen, held_out, control)
    return replace(evaluation, adjusted=adjusted, adjusted_for_all=for_all, equipment_auc=by_equipment)


def _overview(predictions: Predictions, held_out: HeldOut) -> Overview:
    corpus, final, validation = predictions.corpus, predictions.final, predictions.validation
    failed = tuple(number for number, record in enumerate(predictions.folds, 1) if record.failed)
    file = row_files(corpus)
    return Overview(
        synthetic=corpus.synthetic,
        partial=bool(failed) or predictions.is_limited,
        subjects=len(corpus.subjects.ids),
        scored_subjects=len(held_out.subject),
        rows=len(corpus.features),
        rows_are_recordings=corpus.rows_are_recordings,
        validation_shares_files=bool(np.isin(file[validation], file[~validation]).any()),
        classes=corpus.subjects.classes,
        positive=corpus.subjects.classes[predictions.positive],
        folds=len(predictions.folds),
        failed_folds=failed,
        model="none" if not final else "failed" if final.failed else "saved",
    )


def _statistics(predictions: Predictions, held_out: HeldOut, sample: Sample) -> Statistics:
    corpus, protocol, scores = predictions.corpus, predictions.protocol, held_out.detectors
    records = [predictions.folds[number] for number in predictions.scored_folds]
    row_truth = corpus.subjects.class_numbers[corpus.subject[np.concatenate([r.rows for r in records])]]

    def matrices(key: str) -> Confusion:
        classes = len(corpus.subjects.classes)
        row_votes = np.concatenate([record.probabilities[key].argmax(1) for record in records])
        return Confusion(
            confusion(held_out.truth, scores[key].vote, classes), confusion(row_truth, row_votes, classes)
        )

    return Statistics(
        detectors={key: sample.performance(own) for key, own in scores.items()},
        gain=sample.paired(scores[protocol.headline.key], scores[protocol.reference.key]),
        confusion={key: matrices(key) for key in scores},
    )


def _baselines(
    corpus: Corpus, held_out: HeldOut, known: Sequence[Covariate], sample: Sample, headline: Scores
) -> tuple[Mapping[BaselineKind, Baseline] | None, Mapping[str, Scores]]:
    """Return the baselines' figures, and the scores of those that have a ROC curve of their own."""
    try:
        from gbvvc_jax.evaluation import baselines
    except ModuleNotFoundError:  # a GPU host may lack scikit-learn
        return None, {}

    def exact(figure: Estimate | None) -> Estimate | None:
        return figure and Estimate(figure.value, figure.value, figure.value)

    possible_confounds = [covariate for covariate in known if not covariate.left_out]
    scores = baselines.baseline_scores(corpus, held_out, possible_confounds, bool(headline.offset.any()))
    found = {}
    for kind, own in scores.items():
        figures, step = sample.performance(own), None
        if kind is BaselineKind.PRIOR:  # these two are the same in any sample
            figures = replace(
                figures, auc=exact(figures.auc), balanced_accuracy=exact(figures.balanced_accuracy)
            )
        if kind is BaselineKind.LOGISTIC:
            step = baselines.row_step(corpus, baselines.folds_of(held_out))
        found[kind] = Baseline(figures, sample.paired(headline, own), step)
    return found, {kind: own for kind, own in scores.items() if kind is not BaselineKind.PRIOR}


def _severity(subjects: Subjects, column: str, protocol: Protocol, held_out: HeldOut) -> Severity | None:
    if not column:
        return None
    severity = parse_numbers(subjects.covariates[column])[held_out.subject]
    cases = (held_out.truth == held_out.positive) & ~np.isnan(severity)
    right = {key: own.vote[cases] == held_out.positive for key, own in held_out.detectors.items()}
    return Severity(
        column=column,
        subjects=int(cases.sum()),
        disagreements=int((right[protocol.reference.key] != right[protocol.headline.key]).sum()),
        detectors={
            key: severity_figures(severity[cases], right[key], own.score[cases])
            for key, own in held_out.detectors.items()
        },
    )
