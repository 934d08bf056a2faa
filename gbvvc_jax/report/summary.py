"""The paper's Table 2, and what must be read beside it, as plain text."""

from collections.abc import Mapping
from typing import Any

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
    return "\n".join([*lines, *_cautions(results), INTENDED_USE])


def _cautions(results: Mapping[str, Any]) -> list[str]:
    cautions = []
    if results["partial"]:
        cautions.append(
            f"PARTIAL: {results['scored_subjects']} of {results['subjects']} subjects are scored."
        )
    if failed := results["failed_folds"]:
        folds = ", ".join(map(str, failed))
        cautions.append(f"FAILED, and not scored: folds {folds} diverged. Try a lower optimizer.rate.")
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
