"""The model card. It names no subject and no path."""

import textwrap

from gbvvc_jax import __version__
from gbvvc_jax.model.trained import Model
from gbvvc_jax.report.names import named
from gbvvc_jax.report.settings import WITHHELD, is_a_path
from gbvvc_jax.report.summary import summary
from gbvvc_jax.storage.results import RunResults

CARD = """\
# Model card

The {detector} of gbvvc-jax {version}, trained on all subjects of {corpus}.

{facts}

## Cross-validated figures

They come from models trained in the same way, each without the subjects that it was scored on.
This model has seen everybody: what it says of its own training subjects is no evidence.

{figures}

## Intended use

Research on groups of consenting subjects. Never use it to screen, diagnose or decide about a person.

## Limits

- It knows one corpus. With another language, microphone, room or task, its accuracy is unknown.
- Its probabilities are not calibrated, and do not reflect how common the classes are.
- It may have learnt anything that differed between the classes: age, sex, site or equipment.
- Adversarial training reduces what embeddings reveal of the speaker, and does not remove it.
  They are not anonymous. The weights hold no IDs, but may still reveal who took part.
"""


def model_card(model: Model, results: RunResults) -> str:
    """Return the card of a run's final `model` as Markdown."""
    made_with = {name: WITHHELD if is_a_path(x) else x for name, x in (model.feature_settings or {}).items()}
    source = f"audio, as {made_with}" if made_with else "a table"
    facts = [
        f"Classes: {', '.join(model.classes)}",
        f"Positive class: {model.positive}",
        f"Input: {len(model.feature_names)} features from {source}",
    ]
    return CARD.format(
        detector=named(results.evaluation.protocol.headline),
        version=__version__,
        corpus="a SYNTHETIC cohort" if model.synthetic else "one corpus",
        facts=_verbatim("\n".join(facts)),
        figures=_verbatim(summary(results)),
    )


def _verbatim(text: str) -> str:
    """An indented block, in which the user's class names cannot act as Markdown or HTML."""
    return textwrap.indent(text, "    ")
