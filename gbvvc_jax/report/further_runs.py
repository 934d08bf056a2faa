"""What further seeds, deals of labels and lambdas add to the results."""

from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict

from gbvvc_jax.records import Records
from gbvvc_jax.report.subject_lines import figures, subject_lines
from gbvvc_jax.training.outcome import choose
from gbvvc_jax.training.phases import chooses
from gbvvc_jax.training.runs import Variant


def seeds(records: Records) -> dict[str, Any] | None:
    """Every figure under each seed, with its mean and its sample deviation."""
    table = records.table
    if len(table.repeats) < 2:
        return None
    each, failed = zip(*(_figures(records, variant) for variant in table.repeats), strict=True)

    def spread(name: str) -> dict[str, Any]:
        values = [own[name] for own in each]
        if None in values:
            return {"mean": None, "sd": None, "values": values}
        return {"mean": float(np.mean(values)), "sd": float(np.std(values, ddof=1)), "values": values}

    return {
        "values": [table.config.seed + variant.repeat for variant in table.repeats],
        "failed_folds": list(failed),
        "figures": {name: spread(name) for name in each[0]},
    }


def permutation_test(records: Records, observed: float | None) -> dict[str, Any]:
    """How often labels dealt at random do as well. A deal with a failed fold counts as doing so."""
    statistic, null = "condition.dam.auc", []
    for variant in records.table.deals:
        own, failed = _figures(records, variant)
        null.append(None if failed else own[statistic])
    p_value = None
    if null and observed is not None:
        # The true labels are one of the deals, which keeps the test exact (Phipson and Smyth, 2010).
        p_value = (1 + sum(auc is None or auc >= observed - 1e-12 for auc in null)) / (1 + len(null))
    return {
        "p_value": p_value,
        "statistic": statistic,
        "observed": observed,
        "count": len(null),
        "failed": null.count(None),
        "null": null,
    }


def selection(records: Records) -> dict[str, Any] | None:
    """What the first seed's folds chose, and what each lambda would have scored."""
    table = records.table
    if not chooses(table.config):
        return None
    folds = [records.candidates(Variant(), fold) for fold in table.folds]
    best = [choose(candidates) for candidates in folds]
    weights = []
    for number, weight in enumerate(table.weights):
        tried = [candidates[number] for candidates in folds]
        own = figures(table, subject_lines(table, Variant(), tried, records.has_offsets))
        weights.append(
            {
                "weight": weight,
                "chosen": best.count(number),
                "auc": own["condition"]["dam"]["auc"],
                "strong_accuracy": own["speaker"]["usm"]["strong_accuracy"],
            }
        )
    return {
        "weights": weights,
        "epochs": [int(each[number]["dam.epoch"]) for each, number in zip(folds, best, strict=True)],
        "set_aside": table.config.split.set_aside,
    }


def _figures(records: Records, variant: Variant) -> tuple[dict[str, Any], int]:
    """A cross-validation's figures by dotted name, and how many of its folds failed."""
    folds = [records.chosen(variant, fold) for fold in records.table.folds]
    own = figures(records.table, subject_lines(records.table, variant, folds, records.has_offsets))
    return flatten_dict(own, sep="."), sum(bool(record["failed"]) for record in folds)
