"""The functions of the Python API that take or give DataFrames.

In each, `config` and `changes` mean what `--config` and `--config.FIELD` do on the command line.
"""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gbvvc_jax.commands.embed import embedding_table
from gbvvc_jax.commands.predict import probability_tables
from gbvvc_jax.commands.run import run_study
from gbvvc_jax.commands.steps.load import Given, open_with_any_classes, shared_store, to_corpus
from gbvvc_jax.commands.steps.new_rows import rows_for
from gbvvc_jax.commands.sweep import run_sweep
from gbvvc_jax.config import RECOMMENDED, Changes, Config, load_settings
from gbvvc_jax.corpus.read import values_as_given
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.types import Evaluation
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.model.trained import Model
from gbvvc_jax.report.summary import brief, summary
from gbvvc_jax.storage import tables
from gbvvc_jax.storage.models import load_model
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import RunResults, load_results, read_figures
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import runtime

Data: TypeAlias = str | Path | pd.DataFrame | Corpus
AsGiven: TypeAlias = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True, repr=False)
class Results:
    """What `run_experiment` returns. Printing it gives the whole summary that the command line prints.

    Attributes:
        figures: What `results.json` holds.
        subjects: A line for each held-out subject, as in `subjects.csv`.
        predictions: A line for each row, as in `predictions.csv`.
        curves: The training curves, as in `curves.csv`.
        model: The detector that was trained on all subjects. None with `split.limit`.
    """

    figures: dict[str, Any]
    subjects: pd.DataFrame
    predictions: pd.DataFrame
    curves: pd.DataFrame
    model: Model | None
    _typed: RunResults

    @property
    def evaluation(self) -> Evaluation:
        """The figures on the condition, with attributes in place of keys."""
        return self._typed.evaluation

    def __str__(self) -> str:
        return summary(self._typed)

    def __repr__(self) -> str:
        more = "print() gives more. Attributes: figures, evaluation, subjects, predictions, curves, model"
        return f"{brief(self.evaluation)}\n{more}"


def load_corpus(data: Data | None = None, config: Config = RECOMMENDED, changes: Changes = None) -> Corpus:
    """Read data, and extract its features if it is audio.

    Args:
        data: Anything that `data.path` takes, or a DataFrame laid out as a manifest or a feature table.
            Without it, the synthetic cohort is made.
        config: A packaged config's name, a config file or a `ConfigDict`.
        changes: Settings by dotted name, such as `{"data.label": "diagnosis"}`.

    Returns:
        The rows of features, with each row's subject and each subject's class and covariates.
    """
    settings, given = _settle(data, config, changes)
    with tempfile.TemporaryDirectory() as scratch:
        source = open_with_any_classes(settings, given, cohort=Path(scratch))
        corpus = to_corpus(source, settings.features, shared=shared_store(settings.features))
    return replace(corpus, values_as_given=_as_given(given, settings))


def corpus_from_arrays(
    features: ArrayLike,
    labels: ArrayLike,
    subjects: ArrayLike,
    recordings: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    changes: Changes = None,
) -> Corpus:
    """Make a corpus of arrays, with the checks that a feature table gets.

    Args:
        features: [rows, features].
        labels: Each row's class.
        subjects: Each row's subject.
        recordings: Each row's recording. Without them, each row is a recording.
        feature_names: The columns' names, or else x0, x1, ...
        changes: Settings by dotted name.

    Returns:
        The corpus. Its rows are sorted by subject and recording.
    """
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
    """Cross-validate the detectors by subject, and train the final model.

    Args:
        data: A `Corpus`, or whatever `load_corpus` takes.
        config: A packaged config's name, a config file or a `ConfigDict`.
        changes: Settings by dotted name, such as `{"split.folds": 10}`.
        workdir: A folder for the run. Only with one is the report kept, and can the run be resumed.

    Returns:
        The figures, tables and model. If a DataFrame went in, `subject`, `condition` and `recording` hold
        its own values, so that the tables merge with it.
    """
    settings, given = _settle(data, config, changes)
    if settings.runtime.coordinator:
        raise InputError("runtime.coordinator is for the command line")
    with tempfile.TemporaryDirectory() as scratch:
        run_study(settings, folder := Workdir(Path(workdir or scratch).expanduser()), given)
        results, predictions = load_results(folder), Records.of_finished_run(folder).predictions()
        model = load_model(folder.model) if results.evaluation.overview.model == "saved" else None
        as_given, curves = _as_given(given, settings), _frame(tables.curve_table(predictions), {})
        per_row = _frame(tables.prediction_table(predictions), as_given)
        return Results(
            read_figures(folder),
            _frame(tables.subject_table(predictions), as_given),
            per_row.astype(dict.fromkeys(per_row.select_dtypes("float32"), float)),
            curves.astype({"fold": str if predictions.final else int, "value": float}),
            model,
            results,
        )


def predict(
    model: Model | str | Path, data: Data, changes: Changes = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Apply a trained model to new subjects. This is for research on groups, never for screening a person.

    Args:
        model: A `Model`, or the folder of one.
        data: Recordings, or a table with the model's features. Labels are not needed.
        changes: Settings by dotted name, for reading `data`.

    Returns:
        Probabilities in a table with a line for each subject, and in one with a line for each row.
    """
    model, corpus, as_given = _new_rows(model, data, changes)
    per_subject, per_row = probability_tables(model, corpus)
    return _frame(per_subject, as_given), _frame(per_row, as_given)


def embed(model: Model | str | Path, data: Data, changes: Changes = None) -> pd.DataFrame:
    """Apply a trained model's encoder. Embeddings are not anonymous.

    Args:
        model: A `Model`, or the folder of one.
        data: Recordings, or a table with the model's features.
        changes: Settings by dotted name, for reading `data`.

    Returns:
        A line for each row: `subject`, `recording`, `second`, `z0`, `z1`, ...
    """
    model, corpus, as_given = _new_rows(model, data, changes)
    return _frame(embedding_table(model, corpus), as_given)


def sweep(
    data: Data | None, workdir: str | Path, config: Config = RECOMMENDED, changes: Changes = None
) -> dict[str, dict[str, Any]]:
    """Weigh detection against privacy: run the study with each adversary and each bottleneck.

    Args:
        data: As for `run_experiment`.
        workdir: The folder that gets each run, and `sweep.html`.
        config: What the runs have in common.
        changes: Settings by dotted name.

    Returns:
        What each run's `results.json` holds, by the run's name.
    """
    (settings, given), path = _settle(data, config, changes), Path(workdir).expanduser()
    return {name: read_figures(Workdir(path / name)) for name in run_sweep(settings, path, given)}


def _settle(data: Data | None, config: Config, changes: Changes) -> tuple[Settings, Given]:
    """Return the checked settings, which take a path as `data.path`, and the data if it is in memory."""
    if not (data is None or isinstance(data, Data)):
        raise InputError(
            f"data must be a path, a DataFrame or a Corpus, not {type(data)}: see corpus_from_arrays"
        )
    path = {"data.path": data} if isinstance(data, str | Path) else {}
    settings = load_settings(config, {**(changes or {}), **path})
    runtime.start(settings.runtime.cpu_devices)
    return settings, None if isinstance(data, str | Path) else data


def _new_rows(model: Model | str | Path, data: Data, changes: Changes) -> tuple[Model, Corpus, AsGiven]:
    settings, given = _settle(data, RECOMMENDED, changes)
    model = model if isinstance(model, Model) else load_model(model)
    return model, rows_for(model, settings, given), _as_given(given, settings)


def _as_given(given: Given, settings: Settings) -> AsGiven:
    if isinstance(given, pd.DataFrame):
        return values_as_given(given, settings.data)
    return given.values_as_given if given else {}


def _frame(columns: Sequence[tables.Column], as_given: AsGiven) -> pd.DataFrame:
    def cells(name: str, own: Any) -> Any:
        if name in as_given and as_given[name].keys() >= set(own):
            return [as_given[name][text] for text in own]
        is_empty = isinstance(own, list) and own and all(cell is None for cell in own)
        return np.full(len(own), np.nan) if is_empty else own

    return pd.DataFrame({name: cells(name, own) for name, own in columns})
