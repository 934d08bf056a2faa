"""Learn whether speech reveals a person's condition, and not merely who is speaking.

Start with `run_experiment`. docs/python.md has examples of all that is listed here.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
# Each name is imported from its module on first use, so that the command line starts quickly.
_MODULES = {
    "AdversarialClassifier": "classifier",
    "Corpus": "corpus.types",
    "InputError": "errors",
    "Model": "model.trained",
    "Results": "api",
    "anonymize_corpus": "commands.anonymize",
    "assess": "commands.assess",
    "audit": "commands.audit",
    "compare": "commands.compare",
    "corpus_from_arrays": "api",
    "embed": "api",
    "load_config": "config",
    "load_corpus": "api",
    "load_model": "storage.models",
    "predict": "api",
    "run_experiment": "api",
    "score_figures": "privacy.score_sets",
    "sweep": "api",
    "write_report": "commands.report",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from gbvvc_jax.api import Results as Results
    from gbvvc_jax.api import corpus_from_arrays as corpus_from_arrays
    from gbvvc_jax.api import embed as embed
    from gbvvc_jax.api import load_corpus as load_corpus
    from gbvvc_jax.api import predict as predict
    from gbvvc_jax.api import run_experiment as run_experiment
    from gbvvc_jax.api import sweep as sweep
    from gbvvc_jax.classifier import AdversarialClassifier as AdversarialClassifier
    from gbvvc_jax.commands.anonymize import anonymize_corpus as anonymize_corpus
    from gbvvc_jax.commands.assess import assess as assess
    from gbvvc_jax.commands.audit import audit as audit
    from gbvvc_jax.commands.compare import compare as compare
    from gbvvc_jax.commands.report import write_report as write_report
    from gbvvc_jax.config import load_config as load_config
    from gbvvc_jax.corpus.types import Corpus as Corpus
    from gbvvc_jax.errors import InputError as InputError
    from gbvvc_jax.model.trained import Model as Model
    from gbvvc_jax.privacy.score_sets import score_figures as score_figures
    from gbvvc_jax.storage.models import load_model as load_model


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
