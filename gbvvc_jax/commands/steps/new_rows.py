"""New recordings or tables, made into rows exactly as a saved model's training rows were."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.load import Given, open_source, to_corpus
from gbvvc_jax.corpus.missing import check_codes_against_training
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.recorded import check_same_features, settings_to_repeat
from gbvvc_jax.features.store import is_store
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.model.trained import Model
from gbvvc_jax.storage.models import load_model
from gbvvc_jax.support import runtime
from gbvvc_jax.support.terminal import say
from gbvvc_jax.support.text import listed


def model_and_rows(request: Request) -> tuple[Model, Corpus]:
    """Load `--model` and the command's data, and print the notes on both."""
    if not request.flags.get("model"):
        raise InputError("give --model=DIR")
    runtime.start(request.settings.runtime.cpu_devices)
    model = load_model(request.flags["model"])
    corpus = rows_for(model, request.settings)
    for note in (*corpus.notes, *["This model was trained on SYNTHETIC voices."] * model.synthetic):
        say(str(note))
    return model, corpus


def rows_for(model: Model, settings: Settings, given: Given = None) -> Corpus:
    """Read new subjects, who need no labels.

    Args:
        model: The model that will take the rows.
        settings: How the data is read.
        given: Data in memory, in place of `data.path`.

    Returns:
        The rows, with the model's features in the model's order.
    """
    corpus = source = _open(model, settings, given)
    if isinstance(source, Manifest):
        if model.feature_settings is None:
            raise InputError("this model was trained on a feature table: give it such a table, not audio")
        features = settings_to_repeat(model.feature_settings, settings.features)
        corpus = to_corpus(source, features, for_training=False, needed=model.feature_settings)
    assert isinstance(corpus, Corpus)
    if model.feature_settings and corpus.feature_settings:
        check_same_features(model.feature_settings, corpus.feature_settings)
    if missing := [name for name in model.feature_names if name not in corpus.feature_names]:
        raise InputError(f"the model needs features that are missing: {listed(missing)}")
    columns = [corpus.feature_names.index(name) for name in model.feature_names]
    return replace(corpus, feature_names=model.feature_names, features=corpus.features[:, columns])


def apply_by_subject(function: Callable[[NDArray], NDArray], corpus: Corpus) -> list[NDArray[np.float32]]:
    """Apply `function` to each subject's rows, so that not even rounding depends on who else is there."""
    return [function(corpus.features[rows]) for rows in corpus.rows_by_subject()]


def _open(model: Model, settings: Settings, given: Given) -> Manifest | Corpus:
    if given is None and not settings.data.path:
        raise InputError("give the path of recordings, a manifest or a table")
    is_read_already = isinstance(given, Corpus) or is_store(Path(settings.data.path).expanduser())
    if model.missing and not is_read_already:
        settings = settings.changed({"data.missing": f"{model.missing},{settings.data.missing}".strip(",")})
    source = open_source(
        settings, given, labelled=False, feature_names=model.feature_names, classes=model.classes
    )
    if isinstance(source, Corpus) and not is_read_already:
        check_codes_against_training(
            source, model.weights["mean"], model.weights["scale"], settings.data.missing
        )
    return source
