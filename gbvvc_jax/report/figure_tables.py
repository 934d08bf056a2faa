"""The report's tables, from `results.json`."""

from collections.abc import Mapping
from typing import Any

from gbvvc_jax.evaluation.covariates import FEWEST_SHOWN
from gbvvc_jax.report.blocks import Cell, Number, Table, p_value
from gbvvc_jax.report.findings import BASELINES, Results
from gbvvc_jax.report.reading import DETECTORS

FIGURES = {  # key -> title and style
    "frame_accuracy": ("Frame accuracy", ".1%"),
    "subject_accuracy": ("Subject accuracy", ".1%"),
    "balanced_accuracy": ("Balanced accuracy", ".1%"),
    "sensitivity": ("Sensitivity", ".1%"),
    "specificity": ("Specificity", ".1%"),
    "f1": ("F1", ".3f"),
    "auc": ("AUC", ".3f"),
    "brier": ("Brier score", ".3f"),
    "calibration_error": ("Calibration error", ".3f"),
}
SPEAKER_FIGURES = {"accuracy": ("Speaker accuracy", ".1%"), "strong_accuracy": ("Strong probe", ".1%")}


def cell(figures: Mapping[str, Any], key: str, sign: str = "") -> Number:
    return Number.of(figures.get(key), sign + FIGURES[key][1])


def paper(results: Results) -> Table:
    def row(title: str, job: str, models: tuple[str, str], key: str) -> list[Cell]:
        before, after = (results[job][model][key] for model in models)
        change = Number(after / before - 1 if before and after is not None else None, "+.2%")
        return [title, Number(before, ".2%"), Number(after, ".2%"), change]

    return Table(
        "paper",
        "The paper's Table 2, and the strong probe. A change is relative, and is no test.",
        ("", "Isolated model", "After unlearning", "Change"),
        [
            row("Condition, frame accuracy (ICM, DAM)", "condition", DETECTORS, "frame_accuracy"),
            row("Condition, subject accuracy (ICM, DAM)", "condition", DETECTORS, "subject_accuracy"),
            row("Speaker, frame accuracy (ISM, USM)", "speaker", ("ism", "usm"), "accuracy"),
            row("Speaker, strong probe (on ISM, on DAM)", "speaker", ("ism", "usm"), "strong_accuracy"),
            row("Speaker, strong probe (on ICM, on DAM)", "speaker", ("icm", "usm"), "strong_accuracy"),
        ],
    )


def detectors(results: Results) -> Table:
    statistics = results["statistics"]
    return Table(
        "detectors",
        "Held-out subjects, with 95% intervals. Brier score and calibration error are best at 0.",
        ("", "ICM", "DAM", "DAM minus ICM, paired"),
        [
            [
                title,
                *(cell(statistics[model], key) for model in DETECTORS),
                cell(statistics["dam_gain"], key, "+"),
            ]
            for key, (title, _) in FIGURES.items()
        ],
    )


def confusion(results: Results) -> Table:
    matrices, classes = results["statistics"]["confusion"], results["classes"]
    rows = [
        [model.upper(), level, label, *counts]
        for model in DETECTORS
        for level, matrix in matrices[model].items()
        for label, counts in zip(classes, matrix, strict=True)
    ]
    header = ("Model", "Level", "True class", *(f"Classed as {label}" for label in classes))
    return Table("confusion", "The confusion matrices as a table", header, rows, folded=True)


def baselines(results: Results) -> Table:
    models = {"DAM": results["statistics"]["dam"]}
    models |= {
        name: results["baselines"][key] for key, name in BASELINES.items() if results["baselines"][key]
    }
    step = results["baselines"]["logistic"]["row_step"]
    return Table(
        "baselines",
        "On the same folds and subjects. The class prior says the same of everybody. Logistic regression "
        "trains on all of a training subject's recordings, while the network leaves some for the speaker "
        "probes." + f" Logistic regression was fitted to one in {step} of each subject's rows." * (step > 1),
        ("", "Subject accuracy", "Balanced accuracy", "AUC", "DAM's lead in AUC"),
        [
            [
                name,
                *(cell(figures, key) for key in ("subject_accuracy", "balanced_accuracy", "auc")),
                cell(figures.get("dam_gain", {}), "auc", "+"),
            ]
            for name, figures in models.items()
        ],
    )


def covariates(results: Results) -> Table:
    return Table(
        "covariates",
        "Do the classes differ in anything else? Cramér's V runs from 0 (not at all) to 1 (it tells the "
        "class). p is by chi-squared, by permutation where groups are small, and for numbers by "
        "Kruskal-Wallis; it is not corrected for the others. A covariate nests in the class if no value is "
        "in two classes.",
        ("Covariate", "Missing", "Cramér's V", "p", "Nests", "Left out, because"),
        [
            [
                c["name"],
                c["missing"],
                Number(c["cramers_v"], ".2f"),
                p_value(c["p_value"]),
                "yes" * c["nested"],
                c["left_out"] or "",
            ]
            for c in results["covariates"]
        ],
    )


def subgroups(results: Results) -> Table:
    return Table(
        "subgroups",
        f"DAM within subgroups of {FEWEST_SHOWN} subjects or more. A detector that hears only a covariate "
        "falls to 0.5 within its groups. Among so many intervals, some differ by chance.",
        ("Covariate", "Group", "Subjects", "Positive", "Subject accuracy", "AUC"),
        [
            [c["name"], g["name"], g["subjects"], g["positives"], cell(g, "subject_accuracy"), cell(g, "auc")]
            for c in results["covariates"]
            for g in c["subgroups"]
        ],
    )


def severity(results: Results, fewest: int) -> Table:
    """A mean of fewer than `fewest` subjects is withheld."""

    def row(model: str) -> list[Cell]:
        figures = results["severity"][model]
        groups = [figures["right"], figures["wrong"]]
        # Either mean gives the other away to somebody who knows the cohort's.
        hidden = any(0 < group["subjects"] < fewest for group in groups)
        # And two models' means give away the one subject on whom they disagree.
        hidden |= fewest > 1 and model == "icm" and results["severity"]["disagreements"] == 1
        return [
            model.upper(),
            *(x for g in groups for x in (g["subjects"], Number(None if hidden else g["mean"], ".2f"))),
            p_value(figures["welch_p"]),
            Number.of(figures["spearman"], ".2f"),
            p_value(figures["spearman_p"]),
        ]

    return Table(
        "severity",
        f"The paper's Table 3: “{results['severity']['column']}” within the positive class. Welch's test is "
        "two-sided. Spearman's correlation is with a subject's score, and its p is by permutation."
        + " Means that would give a subject's value away are withheld."
        * (fewest > 1),
        ("", "Classed right", "Mean if right", "Classed wrong", "Mean if wrong", "Welch p", "Spearman", "p"),
        [row(model) for model in DETECTORS],
    )


def seeds(results: Results) -> Table:
    rows = []
    for name, spread in results["seeds"]["figures"].items():
        _, model, key = name.split(".")
        title, style = (FIGURES | SPEAKER_FIGURES).get(key, (key, ".3f"))
        values = [value for value in spread["values"] if value is not None]
        numbers = (spread["mean"], spread["sd"], min(values, default=None), max(values, default=None))
        rows.append([model.upper(), title, *(Number(number, style) for number in numbers)])
    count = len(results["seeds"]["values"])
    caption = f"Spread over {count} seeds, on the same subjects. All other figures are the first seed's."
    return Table("seeds", caption, ("Model", "Figure", "Mean", "SD", "Lowest", "Highest"), rows)


def selection(results: Results) -> Table:
    return Table(
        "selection",
        "Each λ on the held-out subjects. This only describes: picking the best line would overstate it.",
        ("λ", "Folds that chose it", "AUC", "Strong probe"),
        [
            [Number(w["weight"], "g"), w["chosen"], Number(w["auc"]), Number(w["strong_accuracy"], ".1%")]
            for w in results["selection"].get("weights") or []
        ],
    )
