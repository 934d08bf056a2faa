"""The verdict on whether speakers can be recognized, as data that the report puts into words."""

from collections.abc import Sequence
from enum import Enum, auto

from gbvvc_jax.evaluation.types import Estimate
from gbvvc_jax.privacy.types import NotMeasured, Verification

NEAR_GUESSING, EASY = 0.45, 0.15  # equal error rates
DOUBTFUL, LINKED = 0.3, 0.5  # linkability, which can show a leak that the error rate misses


class Recognition(Enum):
    """How well the strongest attacker recognizes speakers."""

    EASILY = auto()
    IN_PART = auto()
    NOT_RULED_OUT = auto()
    HARDLY = auto()
    NOT_MEASURED = auto()


def recognition(errors: Sequence[Estimate], links: Sequence[Estimate]) -> Recognition:
    """Return the verdict for the worst of the equal error rates `errors` and the linkabilities `links`."""
    if any(error.value <= EASY for error in errors):
        return Recognition.EASILY
    if any(error.high < NEAR_GUESSING for error in errors) or any(link.low > LINKED for link in links):
        return Recognition.IN_PART
    if any(error.low < NEAR_GUESSING for error in errors) or any(link.value > DOUBTFUL for link in links):
        return Recognition.NOT_RULED_OUT
    return Recognition.HARDLY


def recognition_in(figures: Verification | NotMeasured) -> Recognition:
    """Return the verdict on one set of embeddings, from its `figures` for all kinds of trial."""
    if isinstance(figures, NotMeasured):
        return Recognition.NOT_MEASURED
    kinds = [kind for kind in figures.trials.values() if kind]
    return recognition([kind.eer for kind in kinds], [kind.d_sys for kind in kinds])
