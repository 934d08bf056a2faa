"""A run's results as plain text, for the terminal and the model card."""

from gbvvc_jax.evaluation.findings import findings_of
from gbvvc_jax.evaluation.types import BaselineKind, Evaluation
from gbvvc_jax.privacy.types import INPUT
from gbvvc_jax.report.answers import answers, auc_over_seeds, baseline_warnings, choices, failed_permutations
from gbvvc_jax.report.blocks import Number, p_value
from gbvvc_jax.report.names import BASELINES, INTENDED_USE, difference, figure, heading, model_meanings, named
from gbvvc_jax.report.paper import condition_table, speaker_table
from gbvvc_jax.report.privacy import privacy_answer
from gbvvc_jax.storage.results import RunResults
from gbvvc_jax.support.text import counted


def summary(results: RunResults) -> str:
    """Give the paper's table, the intervals and baselines that belong beside it, and the answers."""
    evaluation = results.evaluation
    protocol, means = evaluation.protocol, evaluation.means
    found = answers(evaluation)
    if results.privacy:
        found.append(privacy_answer(results.privacy, is_partial=evaluation.overview.partial))
    paragraphs = [
        [size(evaluation), f"Verdict: {found[0].verdict}"],
        [f"{term}: {meaning}." for term, meaning in model_meanings(protocol)],
        [str(condition_table(protocol, means))],
        [str(speaker_table(protocol, means))] * _has_speaker_figures(evaluation),
        _intervals_and_tests(results),
        [f"{answer.question} {answer.verdict}" for answer in found],
        [*warnings(evaluation), INTENDED_USE],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def brief(evaluation: Evaluation) -> str:
    """Give the size of the study, its AUC and its first two answers, for a notebook."""
    auc = f"Subject AUC of the {named(evaluation.protocol.headline)}: {figure(evaluation.headline, 'auc')}"
    first = (f"{answer.question} {answer.verdict}" for answer in answers(evaluation)[:2])
    return "\n".join([size(evaluation), auc, *first, *warnings(evaluation)])


def size(evaluation: Evaluation) -> str:
    """Say in a line what was studied."""
    overview = evaluation.overview
    return (
        f"{'SYNTHETIC data' if overview.synthetic else 'Results'}: {overview.subjects} subjects, "
        f"{overview.rows:,} rows, {counted(overview.folds, 'fold')}"
    )


def warnings(evaluation: Evaluation) -> list[str]:
    """List what must be read wherever the figures are: rival baselines, and the cautions."""
    rivals = baseline_warnings(evaluation, findings_of(evaluation)).values()
    return [*(f"WARNING: {warning}" for warning in rivals), *cautions(evaluation)]


def cautions(evaluation: Evaluation, name_folds: bool = True) -> list[str]:
    """List what limits the figures. A fold's number can point to a subject, so pages do not `name_folds`."""
    overview, found = evaluation.overview, []
    if overview.partial:
        found.append(f"PARTIAL: {overview.scored_subjects} of {overview.subjects} subjects are scored.")
    if failed := overview.failed_folds:
        folds = f"folds {', '.join(map(str, failed))}" if name_folds else f"{len(failed)} of the folds"
        found.append(f"FAILED, and not scored: {folds} diverged. Try a lower optimizer.rate.")
    if overview.model == "failed":
        found.append("FAILED: the final model diverged, so none is saved.")
    if overview.scored_subjects and not _has_speaker_figures(evaluation):
        found.append("There are no speaker figures: they need subjects with two recordings.")
    elif overview.rows_are_recordings:
        found.append("Speaker figures assume that each row of the table is a recording of its own.")
    elif overview.validation_shares_files:
        found.append("Speaker figures are too high: some subjects' recordings are all cut from one file.")
    return found


def _has_speaker_figures(evaluation: Evaluation) -> bool:
    return any(own.strong_accuracy is not None for own in evaluation.means.encoders.values())


def _intervals_and_tests(results: RunResults) -> list[str]:
    evaluation = results.evaluation
    if not evaluation.statistics:
        return []
    gain, retraining, role = evaluation.statistics.gain, evaluation.retraining, evaluation.protocol.headline
    ours, other = role.abbreviation, evaluation.protocol.reference.abbreviation
    aucs = {
        heading(role): str(figure(evaluation.headline, "auc")),
        f"{ours} minus {other}": str(difference(gain, "auc")),
    }
    if evaluation.adjusted:
        aucs[f"{ours} among people alike"] = str(Number.of(evaluation.adjusted.auc))
    for kind in (BaselineKind.LOGISTIC, BaselineKind.CONFOUNDS, BaselineKind.NON_SPEECH):
        if baseline := evaluation.baseline(kind):
            aucs[BASELINES[kind]] = str(figure(baseline.performance, "auc"))
    if seeds := retraining.seeds:
        aucs[f"{ours} over {len(seeds.values)} seeds"] = auc_over_seeds(seeds, role.key)
    lines = ["Subject AUC (95% interval)", *(f"  {name:<30}{auc}" for name, auc in aucs.items())]
    lines.append(f"McNemar's test of {ours} against {other}: p = {p_value(gain.mcnemar_p)}")
    if (test := retraining.permutation).p_value is not None:
        title = "Permutation test" + " of the linear model" * test.is_linear
        lines.append(f"{title}, {counted(len(test.null), 'permutation')}: p = {p_value(test.p_value)}")
        lines += [failed_permutations(test)] * bool(test.failed)
    if retraining.selection:
        lines.append(choices(retraining.selection))
    if results.privacy and {INPUT, role.key} <= (measured := results.privacy.measured).keys():
        before, after = (Number(measured[key].rows.eer.value, ".1%") for key in (INPUT, role.key))
        lines.append(
            f"Equal error rate on unseen speakers (50% is guessing): {before} from features, {after} from "
            f"{ours}"
        )
    if evaluation.baselines is None:
        lines.append("Baselines need scikit-learn: `gbvvc report` adds them on a machine that has it.")
    return lines
