"""The paper's Table 2, and what must be read beside it, as plain text."""

from collections.abc import Mapping
from typing import Any

from gbvvc_jax.report.blocks import Number, p_value
from gbvvc_jax.report.findings import BASELINES, chosen, over_seeds, rivals

INTENDED_USE = "A research result about a group. It is no way to screen or judge a person."


def summary(results: Mapping[str, Any]) -> str:
    condition, speaker = results["condition"], results["speaker"]

    def line(title: str, figures: Mapping[str, Any], models: tuple[str, str], key: str) -> str:
        before, after = (figures[model][key] for model in models)
        change = f"{after / before - 1:+.2%}" if before and after is not None else "-"
        return _columns(title, _figure(before, key), _figure(after, key), change)

    detectors, attackers = ("icm", "dam"), ("ism", "usm")
    data = "SYNTHETIC data" if results["synthetic"] else "Results"
    lines = [
        f"{data}: {results['subjects']} subjects, {results['rows']:,} rows, {results['folds']} folds",
        "",
        _columns("Condition, held-out subjects", "ICM", "DAM", "Change"),
        line("  Frame accuracy", condition, detectors, "frame_accuracy"),
        line("  Subject accuracy", condition, detectors, "subject_accuracy"),
        line("  Subject AUC", condition, detectors, "auc"),
        "",
        _columns("Speaker, unseen recordings", "ISM", "USM", "Change"),
        line("  Frame accuracy", speaker, attackers, "accuracy"),
        line("  Strong probe", speaker, attackers, "strong_accuracy"),
        _columns("  Strong probe on ICM's encoder", _figure(speaker["icm"]["strong_accuracy"], ""), "", ""),
        "",
    ]
    return "\n".join([*lines, *_beside(results), *cautions(results), INTENDED_USE])


def _beside(results: Mapping[str, Any]) -> list[str]:
    """Intervals, tests and baselines, as far as the run has them."""
    if not (statistics := results.get("statistics")):
        return []
    gain = statistics["dam_gain"]
    figures = {"DAM": Number.of(statistics["dam"]["auc"]), "DAM minus ICM": Number.of(gain["auc"], "+.3f")}
    for key in ("logistic", "confounds"):
        if baseline := (results["baselines"] or {}).get(key):
            figures[BASELINES[key]] = Number.of(baseline["auc"])
    lines = ["Subject AUC (95% interval)"]
    lines += [f"  {name:<34}{figure}" for name, figure in figures.items()]
    if seeds := results.get("seeds"):
        name = f"DAM over {len(seeds['values'])} seeds"
        lines.append(f"  {name:<34}{over_seeds(results, 'condition.dam.auc')}")
    lines.append(f"McNemar's test of DAM against ICM: p = {p_value(gain['mcnemar_p'])}")
    if (test := results.get("permutation")) and test["p_value"] is not None:
        lines.append(f"Permutation test, {test['count']} deals: p = {p_value(test['p_value'])}")
    if selection := results.get("selection"):
        lines.append(chosen(selection))
    if (privacy := results.get("privacy")) and not privacy["dam"]["reason"]:
        before, after = (Number(privacy[name]["eer"], ".1%") for name in ("input", "dam"))
        lines.append(f"EER on unseen speakers (50% is guessing): {before} from features, {after} from DAM")
    if results["baselines"] is None:
        lines.append("Baselines need scikit-learn: `gbvvc report` adds them on a machine that has it.")
    return [*lines, *(f"WARNING: {warning}" for warning in rivals(results).values()), ""]


def cautions(results: Mapping[str, Any], name_folds: bool = True) -> list[str]:
    """A fold's number can point to a subject, so pages give only how many failed."""
    cautions = []
    if results["partial"]:
        cautions.append(
            f"PARTIAL: {results['scored_subjects']} of {results['subjects']} subjects are scored."
        )
    if failed := results["failed_folds"]:
        folds = f"folds {', '.join(map(str, failed))}" if name_folds else f"{len(failed)} of the folds"
        cautions.append(f"FAILED, and not scored: {folds} diverged. Try a lower optimizer.rate.")
    if results["model"] == "failed":
        cautions.append("FAILED: the final model diverged, so none is saved.")
    if results["scored_subjects"] and results["speaker"]["ism"]["accuracy"] is None:
        cautions.append("There are no speaker figures: they need subjects with two recordings.")
    elif results["rows_are_recordings"]:
        cautions.append("Speaker figures assume that each row of the table is a recording of its own.")
    elif results["validation_shares_files"]:
        cautions.append("Speaker figures are flattered: some subjects' recordings are all cut from one file.")
    return cautions


def _figure(value: float | None, key: str) -> str:
    return "-" if value is None else f"{value:.3f}" if key == "auc" else f"{value:.2%}"


def _columns(title: str, *cells: str) -> str:
    return (f"{title:<32}" + "".join(f"{cell:>10}" for cell in cells)).rstrip()
