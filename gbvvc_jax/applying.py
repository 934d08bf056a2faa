"""Using a trained model on new recordings or tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from gbvvc_jax.config import load_config
from gbvvc_jax.corpus.describe import listed
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.accuracy import vote
from gbvvc_jax.features.store import is_store
from gbvvc_jax.loading import Given, open_source, to_corpus
from gbvvc_jax.model.trained import Model


def new_source(model: Model, config: ConfigDict, given: Given = None) -> Manifest | Corpus:
    """New subjects need no labels, and a table of them need only hold the model's columns."""
    if given is None and not config.data.path:
        raise InputError("give the path of recordings, a manifest or a table")
    is_read_already = isinstance(given, Corpus) or is_store(Path(config.data.path).expanduser())
    if model.missing and not is_read_already:
        config = load_config(config, {"data.missing": f"{model.missing},{config.data.missing}".strip(",")})
    source = open_source(
        config, Path(), given, labelled=False, feature_names=model.feature_names, classes=model.classes
    )
    if isinstance(source, Corpus) and not is_read_already:
        from gbvvc_jax.corpus.missing import check_codes_against_training

        check_codes_against_training(
            source, model.weights["mean"], model.weights["scale"], config.data.missing
        )
    return source


def rows_for(model: Model, source: Manifest | Corpus) -> Corpus:
    """The source as the model's training rows were made, with its features in their order."""
    features = ConfigDict()
    if isinstance(source, Manifest):
        from gbvvc_jax.features.extract import features_config

        if model.feature_settings is None:
            raise InputError("this model was trained on a feature table: give it such a table, not audio")
        features = features_config(model.feature_settings)
    corpus = to_corpus(source, features, for_training=False)
    # Rows that exist already keep their digital silence, or stay without it.
    settings = [dict(each.feature_settings or {}, drop_digital_silence=None) for each in (model, corpus)]
    if model.feature_settings and corpus.feature_settings and settings[0] != settings[1]:
        raise InputError(
            f"the model needs features made with {model.feature_settings}, not {corpus.feature_settings}"
        )
    if missing := [name for name in model.feature_names if name not in corpus.feature_names]:
        raise InputError(f"the model needs features that are missing: {listed(missing)}")
    columns = [corpus.feature_names.index(name) for name in model.feature_names]
    return replace(corpus, feature_names=model.feature_names, features=corpus.features[:, columns])


def probabilities(model: Model, corpus: Corpus) -> NDArray[np.float32]:  # [rows, classes]
    """Subject by subject, so that not even rounding depends on who else is there."""
    return np.concatenate([model.probabilities(corpus.features[rows]) for rows in corpus.rows_by_subject()])


def embeddings(model: Model, corpus: Corpus) -> NDArray[np.float32]:  # [rows, width]
    return np.concatenate([model.embeddings(corpus.features[rows]) for rows in corpus.rows_by_subject()])


def per_subject(model: Model, corpus: Corpus, per_row: NDArray[np.float32]) -> dict[str, list[Any]]:
    """Columns: her rows, their majority vote, and mean probabilities, the positive class's as `score`."""
    own = [per_row[rows] for rows in corpus.rows_by_subject()]
    means = np.array([rows.mean(0, np.float64) for rows in own]).T.tolist()
    return {
        "subject": list(corpus.subjects.ids),
        "rows": [len(rows) for rows in own],
        "predicted": [model.classes[vote(rows)] for rows in own],
        "score": means[model.classes.index(model.positive)],
        **dict(zip(probability_names(model), means, strict=True)),
    }


def probability_names(model: Model) -> list[str]:
    return [f"p_{label}" for label in model.classes]


def embedding_names(embeddings: NDArray[np.float32]) -> list[str]:
    return [f"z{number}" for number in range(embeddings.shape[1])]
