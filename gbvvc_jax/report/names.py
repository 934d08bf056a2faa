"""What the models, baselines and figures are called, and what a reader must be told of them."""

from collections.abc import Sequence

from gbvvc_jax.evaluation.types import BaselineKind, Gain, Performance
from gbvvc_jax.report.blocks import POINTS, Number
from gbvvc_jax.support.text import listed
from gbvvc_jax.training.protocol import Protocol, Role

INTENDED_USE = "A research result about a group. It is no way to screen or judge a person."
NO_CONDITIONS = "The recording conditions are unchecked, since these rows come without them."
NO_NOISE_FLOOR = "The noise floor is unchecked, since the recordings have no pauses."
BASELINES = {
    BaselineKind.PRIOR: "Class shares alone",
    BaselineKind.LOGISTIC: "Logistic regression",
    BaselineKind.CONFOUNDS: "Covariates, no speech",
    BaselineKind.NON_SPEECH: "Pauses, no speech",
}
FIGURES = {  # an attribute of `Performance` -> its title and style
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
STRONG_PROBE = "a fresh attacker that tries hard to name the speaker from a model's embedding"


def named(role: Role) -> str:
    """Name a model within a sentence: "adversarial detector (DAM)"."""
    return f"{role.title} ({role.abbreviation})"


def heading(role: Role) -> str:
    """Name a model at the head of a column or a panel."""
    return f"{role.title.capitalize()} ({role.abbreviation})"


def model_meanings(protocol: Protocol) -> list[tuple[str, str]]:
    """Say what each of a protocol's models is."""
    return [*((heading(role), role.meaning) for role in protocol.roles), ("Strong probe", STRONG_PROBE)]


def quoted(names: Sequence[str], most: int = 6) -> str:
    """List users' own words in quotation marks, so that a class called 0 reads as a name."""
    return listed([f"“{name}”" for name in names], most)


def figure(performance: Performance | None, name: str) -> Number:
    """Show one of `FIGURES` with its interval."""
    return Number.of(getattr(performance, name, None), FIGURES[name][1])


def difference(gain: Gain | None, name: str) -> Number:
    """Show a paired difference in one of `FIGURES`. That of two percentages is in percentage points."""
    return Number.of(getattr(gain, name, None), POINTS if FIGURES[name][1].endswith("%") else "+.3f")
