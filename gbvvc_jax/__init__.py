"""Learn whether speech reveals a person's condition, and not merely who she is."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
_MODULES = {
    "AdversarialClassifier": "classifier",
    "anonymize_corpus": "anonymizing",
    "assess": "assessing",
    "compare": "comparing",
    "score_figures": "privacy.scoring",
}
__all__ = [
    "AdversarialClassifier",
    "Corpus",
    "InputError",
    "Model",
    "Results",
    "anonymize_corpus",
    "assess",
    "audit",
    "compare",
    "corpus_from_arrays",
    "embed",
    "load_config",
    "load_corpus",
    "load_model",
    "predict",
    "run_experiment",
    "score_figures",
    "sweep",
    "write_report",
]

if TYPE_CHECKING:
    from gbvvc_jax.anonymizing import anonymize_corpus
    from gbvvc_jax.api import (
        Corpus,
        InputError,
        Model,
        Results,
        audit,
        corpus_from_arrays,
        embed,
        load_config,
        load_corpus,
        load_model,
        predict,
        run_experiment,
        sweep,
        write_report,
    )
    from gbvvc_jax.assessing import assess
    from gbvvc_jax.classifier import AdversarialClassifier
    from gbvvc_jax.comparing import compare
    from gbvvc_jax.privacy.scoring import score_figures


def __getattr__(name: str) -> Any:
    """The Python API, imported on first use so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)
