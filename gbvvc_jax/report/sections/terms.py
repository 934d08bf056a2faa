"""The words that the rest of the report uses."""

from gbvvc_jax.report.blocks import Section, Terms
from gbvvc_jax.report.names import model_meanings
from gbvvc_jax.report.study import Study

TERMS = [
    ("Row, or frame", "the features of one second of audio, or one line of a feature table"),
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
    return Section("Terms", [Terms([*model_meanings(study.evaluation.protocol), *TERMS])])
