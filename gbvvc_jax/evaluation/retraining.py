"""What further seeds, permutations of the labels and values of lambda add to an evaluation."""

from collections.abc import Callable, Sequence

import numpy as np

from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.evaluation.types import Candidate, Means, PermutationTest, Retraining, Seeds, Selection
from gbvvc_jax.training.predictions import FoldRecord, Predictions, best_candidate
from gbvvc_jax.training.runs import MAIN, RunTable, Variant

# Gives a variant's records: for each fold, one for each value of lambda.
Tried = Callable[[Variant], Sequence[Sequence[FoldRecord]]]


def evaluate_retraining(table: RunTable, tried: Tried) -> Retraining:
    """Sum up every cross-validation of a finished table of runs.

    Args:
        table: The runs.
        tried: Gives their records. It is asked for one cross-validation at a time, to bound memory.
    """
    main, key = tried(MAIN), table.protocol.headline.key
    with_offsets = table.predictions(MAIN, main).has_references

    def summed_up(predictions: Predictions) -> tuple[Means, int]:
        return score_subjects(predictions, with_offsets).means(), sum(r.failed for r in predictions.folds)

    means, failed = zip(*(summed_up(table.predictions(v, tried(v))) for v in table.repeats), strict=True)
    seeds = tuple(table.recipe.seed + variant.repeat for variant in table.repeats)
    shuffled = (summed_up(table.predictions(variant, tried(variant))) for variant in table.permutations)
    null = tuple(None if failures else own.detectors[key].auc for own, failures in shuffled)
    selection = None
    if table.recipe.dam.chooses:
        best = [best_candidate(records) for records in main[: len(table.folds)]]
        candidates = []
        for number, weight in enumerate(table.weights):
            own, _ = summed_up(table.predictions(MAIN, [[records[number]] for records in main]))
            probe = own.encoders[key].strong_accuracy
            candidates.append(Candidate(weight, best.count(number), own.detectors[key].auc, probe))
        epochs = tuple(records[number].epoch[key] for records, number in zip(main, best, strict=False))
        selection = Selection(tuple(candidates), epochs, table.recipe.split.set_aside)
    return Retraining(
        Seeds(seeds, failed, means) if len(seeds) > 1 else None,
        PermutationTest(
            means[0].detectors[key].auc, null, tuple(each.name for each in table.unlearned if all(each.text))
        ),
        selection,
    )


def spread(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the mean and the sample deviation of a figure over seeds, unless some seed lacks it."""
    known = [value for value in values if value is not None]
    return (
        (float(np.mean(known)), float(np.std(known, ddof=1))) if len(known) == len(values) else (None, None)
    )
