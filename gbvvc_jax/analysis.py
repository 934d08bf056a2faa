"""What a reviewer asks of a run: intervals, paired tests, baselines, confounds, subgroups and severity."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from gbvvc_jax.corpus.describe import listed, positive_class
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.covariates import (
    FACTS,
    Covariate,
    association,
    covariates,
    find_covariate,
    is_nested,
    parse_numbers,
    subgroups,
)
from gbvvc_jax.evaluation.intervals import wilson
from gbvvc_jax.evaluation.severity import severity_figures
from gbvvc_jax.evaluation.statistics import Sample, Scores, confusion
from gbvvc_jax.report.reading import DETECTORS, HeldOut, read_held_out
from gbvvc_jax.workdir import Workdir


def check_columns(subjects: Subjects, config: ConfigDict) -> None:
    """Refuse a `data.severity` or `report.consequences` that these subjects cannot give."""
    _consequences(subjects, config)
    if not config.data.severity:
        return
    name = find_covariate(subjects, config.data.severity, "data.severity")
    positive = positive_class(subjects, config.data.positive)
    pairs = zip(subjects.covariates[name], subjects.labels, strict=True)
    cells = sorted({cell for cell, label in pairs if cell and label == positive})
    if words := [repr(cell) for cell, x in zip(cells, parse_numbers(cells), strict=True) if np.isnan(x)]:
        raise InputError(f"data.severity: {name!r} must hold numbers or nothing, not {listed(words, 3)}")
    if len(cells) < 2:
        raise InputError(
            f"data.severity: {name!r} does not vary in the positive class, {positive!r} (data.positive)"
        )


def analyse(
    workdir: Workdir, corpus: Corpus, config: ConfigDict, results: Mapping[str, Any]
) -> dict[str, Any]:
    """Further keys of `results.json`, from the run's tables. Without scikit-learn, `baselines` is None."""
    subjects = corpus.subjects
    check_columns(subjects, config)
    held_out = read_held_out(workdir, results)
    if not held_out.ids:
        return {"statistics": None, "baselines": None, "covariates": [], "severity": None}
    sample = Sample(held_out.truth, subjects.classes.index(results["positive"]))
    numbers, known = held_out.numbers(subjects.ids), covariates(corpus, _consequences(subjects, config))
    scores = held_out.scores
    return {
        "statistics": _statistics(len(subjects.classes), held_out, sample),
        "baselines": _baselines(corpus, known, held_out, sample, scores["dam"]),
        "covariates": [_covariate(each, subjects, numbers, sample, scores["dam"]) for each in known],
        "severity": _severity(subjects, config.data.severity, numbers, sample, scores),
    }


def _consequences(subjects: Subjects, config: ConfigDict) -> set[str]:
    named = filter(None, map(str.strip, config.report.consequences.split(",")))
    columns = {find_covariate(subjects, name, "report.consequences", FACTS) for name in named}
    severity = config.data.severity
    return columns | ({find_covariate(subjects, severity, "data.severity")} if severity else set())


def _statistics(classes: int, held_out: HeldOut, sample: Sample) -> dict[str, Any]:
    scores, truth = held_out.scores, held_out.truth
    row_truth = np.repeat(truth, [len(own) for own in held_out.rows])
    row_votes = np.concatenate(held_out.rows).argmax(2)
    matrices = {
        model: {
            "subjects": confusion(truth, scores[model].vote, classes),
            "rows": confusion(row_truth, row_votes[:, number], classes),
        }
        for number, model in enumerate(DETECTORS)
    }
    figures = {model: sample.figures(scores[model]) for model in DETECTORS}
    return {**figures, "dam_gain": sample.paired(scores["dam"], scores["icm"]), "confusion": matrices}


def _baselines(
    corpus: Corpus, known: Sequence[Covariate], held_out: HeldOut, sample: Sample, dam: Scores
) -> dict[str, Any] | None:
    try:
        from gbvvc_jax.evaluation import baselines
    except ModuleNotFoundError:
        return None
    numbers, truth = held_out.numbers(corpus.subjects.ids), corpus.subjects.class_numbers
    folds = [numbers[held_out.fold == fold] for fold in np.unique(held_out.fold)]

    def judged(said: baselines.Said) -> dict[str, Any]:
        # A baseline gets offsets only where the network has them, or it would be ahead by the bias alone.
        offsets = [said.offsets[number][sample.positive] * dam.offset.any() for number in numbers]
        scores = Scores.of([said.probabilities[n] for n in numbers], sample.truth, sample.positive, offsets)
        if said.alike is not None:
            scores = scores._replace(alike=said.alike[numbers])
        return {**sample.figures(scores), "dam_gain": sample.paired(dam, scores)}

    prior = judged(baselines.prior(truth, folds))
    for exact in filter(None, (prior["auc"], prior["balanced_accuracy"])):  # the same in any sample
        exact["low"] = exact["high"] = exact["value"]
    suspects = [covariate for covariate in known if not covariate.left_out]
    return {
        "prior": prior,
        "logistic": judged(baselines.logistic(corpus, folds))
        | {"row_step": baselines.row_step(corpus, folds)},
        "confounds": judged(baselines.confounds(suspects, truth, folds)) if suspects else None,
    }


def _covariate(
    covariate: Covariate, subjects: Subjects, numbers: NDArray[np.intp], sample: Sample, dam: Scores
) -> dict[str, Any]:
    def subgroup(name: str, members: NDArray[np.bool_]) -> dict[str, Any]:
        own, scores = Sample(sample.truth[members], sample.positive), dam.among(members)
        return {
            "name": name,
            "subjects": len(own.truth),
            "positives": int(own.is_positive.sum()),
            "subject_accuracy": wilson(scores.vote == own.truth),
            "auc": own.auc(scores),
        }

    truth = subjects.class_numbers
    strength, p_value = (None, None) if covariate.left_out else association(covariate, truth)
    groups = {} if covariate.left_out else subgroups(covariate, numbers)
    return {
        "name": covariate.name,
        "given": covariate.name in subjects.covariates,
        "left_out": covariate.left_out or None,
        "missing": int((covariate.text == "").sum()),
        "cramers_v": strength,
        "p_value": p_value,
        "nested": not covariate.left_out and is_nested(covariate, truth),
        "subgroups": [subgroup(name, members) for name, members in groups.items()],
    }


def _severity(
    subjects: Subjects, wanted: str, numbers: NDArray[np.intp], sample: Sample, scores: Mapping[str, Scores]
) -> dict[str, Any] | None:
    if not wanted:
        return None
    name = find_covariate(subjects, wanted, "data.severity")
    severity = parse_numbers(subjects.covariates[name])[numbers]
    cases = sample.is_positive & ~np.isnan(severity)
    figures = {
        model: severity_figures(severity[cases], own.vote[cases] == sample.positive, own.score[cases])
        for model, own in scores.items()
    }
    icm, dam = (scores[model].vote[cases] == sample.positive for model in DETECTORS)
    return {"column": name, "subjects": int(cases.sum()), "disagreements": int((icm != dam).sum()), **figures}
