"""The words that the rest of the report uses."""

from gbvvc_jax.report.blocks import Section, Terms
from gbvvc_jax.report.names import model_meanings
from gbvvc_jax.report.study import Study

ROWS = {
    "table": "one line of the feature table",
    "seconds": "the features of one second of audio",
    "windows": "the features of a recording, or of one part of a recording that is longer than 10 s",
}
TERMS = [
    ("Fold", "one training, without some subjects. Those are held out, and only that fold scores them"),
    ("Score", "a subject's mean probability of the positive class. Their vote is the class of most rows"),
    ("AUC", "the chance that a subject with the condition scores higher than one without"),
    (
        "95% interval",
        "in brackets. It allows for the choice of subjects, and for folds that share their training "
        "subjects. It leaves out what other seeds or settings would change",
    ),
    ("Points", "percentage points. From 50% to 60% is +10 points, and a relative change of +20%"),
]


def section(study: Study) -> Section:
    """Explain the models and the units."""
    made_with = study.corpus.feature_settings
    row = ("Row, or frame", ROWS[made_with.get("rows", "seconds") if made_with else "table"])
    return Section("Terms", [Terms([*model_meanings(study.evaluation.protocol), row, *TERMS])])
