"""From `config.data` to a corpus. Audio libraries are imported only for audio."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ml_collections import ConfigDict

from gbvvc_jax.corpus.checks import class_problems
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import NoClassesError
from gbvvc_jax.features.store import is_store, read_store


def open_source(
    config: ConfigDict, cohort: Path, *, labelled: bool = True, feature_names: Sequence[str] | None = None
) -> Manifest | Corpus:
    """What `data.path` names. Without one, the synthetic cohort, whose audio goes to `cohort`."""
    if not config.data.path:
        from gbvvc_jax.corpus.synthetic import synthesize

        return synthesize(config.cohort, cohort)
    if is_store(path := Path(config.data.path).expanduser()):
        return read_store(path)
    from gbvvc_jax.corpus.read import read_source

    return read_source(config.data, labelled=labelled, feature_names=feature_names)


def open_with_any_classes(config: ConfigDict, cohort: Path) -> Manifest | Corpus:
    """For features alone: labels are kept where there are any, and need not be enough to train on."""
    try:
        source = open_source(config, cohort)
    except NoClassesError:
        return open_source(config, cohort, labelled=False)
    if isinstance(source, Corpus):
        return source
    too_few = tuple(class_problems(source.subjects))
    return replace(source, problems=tuple(each for each in source.problems if not each.endswith(too_few)))


def to_corpus(source: Manifest | Corpus, features: ConfigDict, store: Path | None) -> Corpus:
    if isinstance(source, Corpus):
        return source
    from gbvvc_jax.features.extract import extract

    return extract(source, features, store)


def store_of(config: ConfigDict) -> Path | None:
    return Path(config.features.store).expanduser() if config.features.store else None


def table_stamp(config: ConfigDict) -> str | None:
    """Changes whenever the files of a feature table may have, and spares reading a large one again."""
    paths = [Path(given).expanduser() for given in (config.data.path, config.data.subjects) if given]
    if not config.data.path or not all(path.is_file() for path in paths):
        return None
    return " ".join(f"{s.st_ino}:{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}" for s in map(Path.stat, paths))
