"""The Python API. `config` and `changes` mean what `--config` and `--config.FIELD` do."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax import applying, experiment, files, runtime
from gbvvc_jax.config import RECOMMENDED, load_config
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.loading import Given, open_with_any_classes, shared_store, to_corpus
from gbvvc_jax.model.trained import Model
from gbvvc_jax.model_files import load_model
from gbvvc_jax.report.summary import summary
from gbvvc_jax.report.tables import ROW_KEYS, row_keys
from gbvvc_jax.workdir import Workdir

if TYPE_CHECKING:
    from gbvvc_jax.report.privacy_audit import AuditReport

Data: TypeAlias = str | Path | pd.DataFrame | Corpus
Config: TypeAlias = str | Path | ConfigDict
Changes = Mapping[str, Any] | None


@dataclass(frozen=True)
class Results:
    figures: dict[str, Any]  # results.json
    subjects: pd.DataFrame  # subjects.csv
    predictions: pd.DataFrame  # predictions.csv
    curves: pd.DataFrame  # curves.csv
    model: Model | None  # trained on all subjects; None with `split.limit`

    def __str__(self) -> str:
        return summary(self.figures)


def load_corpus(data: Data | None = None, config: Config = RECOMMENDED, changes: Changes = None) -> Corpus:
    """Rows of features from anything that `data.path` takes, or from a DataFrame laid out likewise."""
    settings, given = _settle(data, config, changes)
    with tempfile.TemporaryDirectory() as scratch:
        source = open_with_any_classes(settings, Path(scratch), given)
        return to_corpus(source, settings.features, shared=shared_store(settings))


def corpus_from_arrays(
    features: ArrayLike,  # [rows, features]
    labels: ArrayLike,  # [rows]
    subjects: ArrayLike,  # [rows]
    recordings: ArrayLike | None = None,  # [rows]; without them, each row is a recording
    feature_names: Sequence[str] | None = None,
    changes: Changes = None,
) -> Corpus:
    """Arrays, checked like a feature table. Unnamed features are called x0, x1, ..."""
    values = np.asarray(features)
    keys = {"subject": subjects, "condition": labels} | (
        {} if recordings is None else {"recording": recordings}
    )
    if values.ndim != 2 or any(np.shape(column) != values.shape[:1] for column in keys.values()):
        raise InputError(
            "features must be [rows, features], with one label, subject and recording for each row"
        )
    names = (
        [f"x{number}" for number in range(values.shape[1])] if feature_names is None else list(feature_names)
    )
    frame = pd.DataFrame(values, columns=names).assign(
        **{name: np.asarray(column) for name, column in keys.items()}
    )
    return load_corpus(frame, changes=changes)


def run_experiment(
    data: Data | None = None,
    config: Config = RECOMMENDED,
    changes: Changes = None,
    workdir: str | Path | None = None,
) -> Results:
    """Train every fold and the final model. With a `workdir`, the run is kept and can be resumed."""
    settings, given = _settle(data, config, changes)
    if settings.runtime.coordinator:
        raise InputError("runtime.coordinator is for the command line")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Workdir(Path(workdir or scratch).expanduser())
        figures = experiment.run(settings, folder.path, given)
        assert figures is not None
        model = load_model(folder.model) if figures["model"] == "saved" else None
        return Results(
            figures, _read(folder.subjects), _read(folder.predictions), _read(folder.curves), model
        )


def predict(
    model: Model | str | Path, data: Data, changes: Changes = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Probabilities for new subjects: a table with a line per subject, and one with a line per row."""
    model, corpus = _model_and_rows(model, data, changes)
    per_row = applying.probabilities(model, corpus)
    per_subject = pd.DataFrame(applying.per_subject(model, corpus, per_row))
    return per_subject, _by_row(corpus, applying.probability_names(model), per_row)


def embed(model: Model | str | Path, data: Data, changes: Changes = None) -> pd.DataFrame:
    """The embedding of every row. Embeddings are not anonymous."""
    model, corpus = _model_and_rows(model, data, changes)
    embeddings = applying.embeddings(model, corpus)
    return _by_row(corpus, applying.embedding_names(embeddings), embeddings)


def write_report(workdir: str | Path, changes: Changes = None) -> dict[str, Any]:
    """`gbvvc report`: a finished run's statistics and page again. Returns what `results.json` now holds."""
    from gbvvc_jax import reporting

    return reporting.report(workdir, changes)


def audit(data: Data, protected: Data | None = None, changes: Changes = None) -> "AuditReport":
    """`gbvvc audit` of a finished run's folder or a table of embeddings, or of clear and `protected` ones."""
    from gbvvc_jax import auditing

    sources = [
        Path(each).expanduser() if isinstance(each, str | Path) else each for each in (data, protected)
    ]
    return auditing.audit([each for each in sources if each is not None], load_config(changes=changes))


def sweep(
    data: Data | None, workdir: str | Path, config: Config = RECOMMENDED, changes: Changes = None
) -> dict[str, dict[str, Any]]:
    """`gbvvc sweep`: a run's figures for each adversary and bottleneck, and `sweep.html` in `workdir`."""
    from gbvvc_jax import sweeping

    settings, given = _settle(data, config, changes)
    return sweeping.sweep(settings, Path(workdir).expanduser(), given)


def _settle(data: Data | None, config: Config, changes: Changes) -> tuple[ConfigDict, Given]:
    """The checked config, which takes a path as `data.path`, and the data if it is in memory."""
    if not (data is None or isinstance(data, Data)):
        raise InputError(
            f"data must be a path, a DataFrame or a Corpus, not {type(data)}: see corpus_from_arrays"
        )
    path = {"data.path": data} if isinstance(data, str | Path) else {}
    settings = load_config(config, {**(changes or {}), **path})
    runtime.start(settings.runtime)
    return settings, None if isinstance(data, str | Path) else data


def _model_and_rows(model: Model | str | Path, data: Data, changes: Changes) -> tuple[Model, Corpus]:
    settings, given = _settle(data, RECOMMENDED, changes)
    model = model if isinstance(model, Model) else load_model(model)
    return model, applying.rows_for(model, applying.new_source(model, settings, given))


def _by_row(corpus: Corpus, names: Sequence[str], numbers: NDArray[np.float32]) -> pd.DataFrame:
    keys = dict(zip(ROW_KEYS, row_keys(corpus, np.arange(len(numbers))), strict=True))
    return pd.concat([pd.DataFrame(keys), pd.DataFrame(numbers, columns=list(names))], axis=1)


def _read(path: Path) -> pd.DataFrame:
    as_text = dict.fromkeys(("subject", "condition", "recording"), files.unescape_cell)
    return pd.read_csv(path, converters=as_text, keep_default_na=False, na_values=[""], low_memory=False)
