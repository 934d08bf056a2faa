"""From `config.data` to a corpus. Audio libraries are imported only for audio."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ml_collections import ConfigDict

from gbvvc_jax.config import FIELDS
from gbvvc_jax.corpus.checks import class_problems
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError, NoClassesError
from gbvvc_jax.features.store import is_store, read_store, why_to_keep
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir

if TYPE_CHECKING:
    import pandas as pd

Given: TypeAlias = "Corpus | pd.DataFrame | None"  # data in memory, in place of `data.path`


def open_source(
    config: ConfigDict, cohort: Path, given: Given = None, classes: Sequence[str] = (), **reading: Any
) -> Manifest | Corpus:
    """What is `given`, or else what `data.path` names, or else the synthetic cohort, written to `cohort`."""
    path, asked = (
        Path(config.data.path).expanduser(),
        _changed(config, "data", but=("path", "positive", "severity")),
    )
    source: Manifest | Corpus
    if isinstance(given, Corpus):
        source = given
    elif given is None and not config.data.path:
        from gbvvc_jax.corpus.synthetic import synthesize

        if asked:
            raise InputError(f"data.{min(asked)} is set, but data.path is not")
        source = synthesize(config.cohort, cohort)
    elif given is None and is_store(path):
        source = read_store(path)
    else:
        from gbvvc_jax.corpus.read import read_frame, read_source

        read = partial(read_source, classes=classes) if given is None else partial(read_frame, given)
        source = replace(read(config.data, **reading), read_with=asked)
    if isinstance(source, Corpus):
        _check_applied("data", asked, source.read_with)
        _check_applied(
            "features",
            _changed(config, "features", but=("store", "drop_digital_silence")),
            source.feature_settings or {},
        )
    return source


def _changed(config: ConfigDict, section: str, but: Sequence[str]) -> dict[str, Any]:
    fields = config[section].items()
    return {
        name: value
        for name, value in fields
        if name not in but and value != FIELDS[f"{section}.{name}"].default
    }


def _check_applied(section: str, asked: Mapping[str, Any], applied: Mapping[str, Any]) -> None:
    """Rows that exist already cannot follow other settings, and must not seem to."""
    for name, value in asked.items():
        if applied.get(name) != value:
            raise InputError(
                f"{section}.{name}={value} cannot apply to rows that were made without it: "
                "leave it out, or start from the original files"
            )


def open_with_any_classes(config: ConfigDict, cohort: Path, given: Given = None) -> Manifest | Corpus:
    """For features alone: labels are kept where there are any, and need not be enough to train on."""
    try:
        source = open_source(config, cohort, given)
    except NoClassesError:
        return open_source(config, cohort, given, labelled=False)
    if isinstance(source, Corpus):
        return source
    too_few = tuple(class_problems(source.subjects))
    return replace(source, problems=tuple(each for each in source.problems if not each.endswith(too_few)))


def to_corpus(
    source: Manifest | Corpus,
    features: ConfigDict,
    store: Path | None = None,
    shared: Path | None = None,
    for_training: bool = True,
) -> Corpus:
    """Audio's rows are kept in the `shared` store or, if that holds other ones, in `store`."""
    if isinstance(source, Corpus):
        return source
    from gbvvc_jax.features.extract import extract, feature_settings

    if shared and (why := why_to_keep(shared, feature_settings(features), source, is_asked=False)):
        say(f"The store {shared} {why}, so it is left as it is.")
        return extract(source, features, store, borrowed=shared)
    return extract(source, features, shared or store, for_training=for_training)


def shared_store(config: ConfigDict, workdir: Workdir | None = None) -> Path | None:
    """`features.store`, unless that is unset or the workdir's own."""
    store = Path(config.features.store).expanduser()
    if not config.features.store or (workdir and workdir.store.resolve() == store.resolve()):
        return None
    if Workdir(store.parent).owns(store):
        raise InputError(f"features.store: {store} belongs to a run; to train on it, give it as data.path")
    return store


def table_stamp(config: ConfigDict) -> str | None:
    """Changes whenever a feature table's files or flags may have, and spares reading a large one again."""
    paths = [Path(given).expanduser() for given in (config.data.path, config.data.subjects) if given]
    if not config.data.path or not all(path.is_file() for path in paths):
        return None
    facts = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths)]
    return json.dumps([facts, _changed(config, "data", but=("path", "subjects", "severity"))])
