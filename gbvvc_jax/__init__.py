"""Learn whether speech reveals a person's condition, and not merely who she is."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "AdversarialClassifier",
    "Corpus",
    "InputError",
    "Model",
    "Results",
    "corpus_from_arrays",
    "embed",
    "load_config",
    "load_corpus",
    "load_model",
    "predict",
    "run_experiment",
]

if TYPE_CHECKING:
    from gbvvc_jax.api import (
        Corpus,
        InputError,
        Model,
        Results,
        corpus_from_arrays,
        embed,
        load_config,
        load_corpus,
        load_model,
        predict,
        run_experiment,
    )
    from gbvvc_jax.classifier import AdversarialClassifier


def __getattr__(name: str) -> Any:
    """The Python API, imported on first use so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "classifier" if name == "AdversarialClassifier" else "api"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
