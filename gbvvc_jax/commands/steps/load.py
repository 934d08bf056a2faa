"""From the `data.*` settings to a `Manifest` or a `Corpus`. Audio libraries are imported only for audio."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError, NoClassesError
from gbvvc_jax.features.recorded import MODELS, check_same_features, feature_settings
from gbvvc_jax.features.store import is_store, read_store, why_not_to_overwrite
from gbvvc_jax.fields.data import DataSettings, FeatureSettings
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support.terminal import say

if TYPE_CHECKING:
    import pandas as pd

Given: TypeAlias = "Corpus | pd.DataFrame | None"  # data in memory, in place of `data.path`


def open_source(
    settings: Settings,
    given: Given = None,
    *,
    cohort: Path = Path(),
    labelled: bool = True,
    feature_names: Sequence[str] | None = None,
    classes: Sequence[str] = (),
) -> Manifest | Corpus:
    """Read what is `given`, or else what `data.path` names, or else make the synthetic cohort.

    Args:
        settings: Their `data`, `features` and `cohort` sections apply.
        given: Data in memory.
        cohort: The folder to which the synthetic cohort's audio is written.
        labelled: Whether the subjects need classes.
        feature_names: The columns of a table that a trained model takes.
        classes: That model's classes, which folders may be named after.

    Returns:
        A list of recordings, or rows of features if the data holds these already.
    """
    data, path = settings.data, Path(settings.data.path).expanduser()
    asked = _changed(data, but=("path", "positive", "severity", "adjust"))
    source: Manifest | Corpus
    if isinstance(given, Corpus):
        source = given
    elif given is None and data.path and is_store(path):
        source = read_store(path)
    else:
        from gbvvc_jax.corpus import read, synthetic  # a GPU host that gets a store needs no table library

        if given is not None:
            source = read.read_frame(given, data, labelled=labelled, feature_names=feature_names)
        elif data.path:
            source = read.read_source(data, labelled=labelled, feature_names=feature_names, classes=classes)
        elif asked:
            raise InputError(f"data.{min(asked)} is set, but data.path is not")
        else:
            source = synthetic.synthesize(settings.cohort, cohort)
        source = replace(source, read_with=asked)
    if isinstance(source, Corpus):
        _check_applied("data", asked, source.read_with)
        asked = _changed(settings.features, but=("store", "drop_digital_silence", *MODELS))
        if settings.features.rows == (usual := load_settings().features).rows:
            # What the recommended config sets is no request: it takes any table, and any store.
            asked = {name: value for name, value in asked.items() if value != vars(usual)[name]}
        _check_applied("features", asked, source.feature_settings or {})
    return source


def open_with_any_classes(
    settings: Settings, given: Given = None, cohort: Path = Path()
) -> Manifest | Corpus:
    """Do what `open_source` does, for features alone. Labels are kept, and need not be enough to train on."""
    try:
        source = open_source(settings, given, cohort=cohort)
    except NoClassesError:
        return open_source(settings, given, cohort=cohort, labelled=False)
    return source if isinstance(source, Corpus) else replace(source, class_problems=())


def open_recordings(settings: Settings) -> Manifest:
    """Read `data.path` for a command that needs the audio itself, and no classes."""
    if not settings.data.path:
        raise InputError("give the corpus: a manifest, a folder or an audio file")
    if not isinstance(source := open_with_any_classes(settings), Manifest):
        raise InputError(f"{settings.data.path} holds features, and this needs the audio")
    return source


def to_corpus(
    source: Manifest | Corpus,
    features: FeatureSettings,
    store: Path | None = None,
    shared: Path | None = None,
    for_training: bool = True,
    needed: Mapping[str, Any] | None = None,
    stored: Corpus | None = None,
) -> Corpus:
    """Extract the features of a list of recordings. Rows that exist already are returned as they are.

    Args:
        source: What `open_source` gave.
        features: How audio becomes rows.
        store: Where the rows are kept if there is no `shared` store, or if that holds other rows.
        shared: The store that `features.store` names.
        for_training: Whether the limits and the checks for copies that training needs apply.
        needed: The features that a model has recorded. Others are refused before any is computed.
        stored: The rows of these recordings, if a run has them. They may lack the recording conditions.
    """
    if isinstance(source, Corpus):
        return source
    from gbvvc_jax.features.extract import JoinedSets, extract, with_conditions

    if stored:
        return stored if stored.recording_conditions else with_conditions(stored, source)
    if not (shared or needed):
        return extract(source, features, store, for_training=for_training)
    recorded = feature_settings(features, (sets := JoinedSets(features)).recorded)
    if needed:
        check_same_features(needed, recorded)
    if shared and (why := why_not_to_overwrite(shared, recorded, source, is_asked=False)):
        say(f"The store {shared} {why}, so it is left as it is.")
        return extract(source, features, store, sets=sets, borrowed=shared)
    return extract(source, features, shared or store, sets=sets, for_training=for_training)


def shared_store(features: FeatureSettings, workdir: Workdir | None = None) -> Path | None:
    """Return `features.store`, unless that is unset or the `workdir`'s own."""
    store = Path(features.store).expanduser()
    if not features.store or (workdir and workdir.store.resolve() == store.resolve()):
        return None
    if Workdir(store.parent).owns(store):
        raise InputError(f"features.store: {store} belongs to a run; to train on it, give it as data.path")
    return store


def table_stamp(data: DataSettings) -> str | None:
    """Return a text that changes whenever a table's files or settings may have. It spares reading them."""
    paths = [Path(given).expanduser() for given in (data.path, data.subjects) if given]
    if not data.path or not all(path.is_file() for path in paths):
        return None
    facts = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths)]
    return json.dumps([facts, _changed(data, but=("path", "subjects", "severity", "adjust"))])


def _changed(section: DataSettings | FeatureSettings, but: Sequence[str]) -> dict[str, Any]:
    usual = vars(type(section)())
    return {name: x for name, x in sorted(vars(section).items()) if name not in but and x != usual[name]}


def _check_applied(section: str, asked: Mapping[str, Any], applied: Mapping[str, Any]) -> None:
    """Rows that exist already cannot follow other settings, and must not seem to."""
    for name, value in asked.items():
        if applied.get(name) != value:
            raise InputError(
                f"{section}.{name}={value} cannot apply to rows that were made without it: "
                "leave it out, or start from the original files"
            )
