"""The feature store: whole or refused, reused, resumed, and never at another folder's cost."""

import dataclasses
import os
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from gbvvc_jax.audio import inventory, waveform
from gbvvc_jax.corpus.notes import Note, Topic
from gbvvc_jax.corpus.types import Corpus, Manifest, Recording, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features import store as stores
from gbvvc_jax.features.extract import extract
from gbvvc_jax.features.store import is_store, read_store, write_store
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.support import files

PAPER = FeatureSettings()


def record(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, 40_000), 16_000)


def listing(folder, label="x"):
    ids = tuple(sorted(path.name for path in folder.iterdir()))
    paths = sorted(folder.glob("*/*.wav"))
    recordings = tuple(Recording(ids.index(path.parent.name), path.name, path, path.name) for path in paths)
    return Manifest(Subjects(ids, (label,) * len(ids)), recordings)


def subject_digests(manifest, store):
    cache = store and store / stores.CACHE
    return inventory.digest_subjects(manifest, inventory.take_inventory(manifest, cache))


def assert_same(one, other):
    np.testing.assert_equal(vars(one), vars(other))
    assert [getattr(one, name).dtype for name in stores.ARRAYS] == [np.float32, np.int32, np.int32, np.int32]


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["ann/1", "ann/2", "bea/1", "cat/1"]):
        record(tmp_path / "audio" / f"{name}.wav", seed)
    return tmp_path / "audio"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def decoded(monkeypatch):
    """The subjects whose audio was decoded."""
    seen, decode = set(), waveform.Decoding
    monkeypatch.setattr(
        waveform, "Decoding", lambda each, rate: seen.add(each.path.parent.name) or decode(each, rate)
    )
    return seen


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(stores, "CHUNK_ROWS", 4)
    numbers = np.arange(10, dtype=np.int32)
    return Corpus(
        Subjects(("007", "=Ñ"), ("a", "b"), {"age": ("31", "")}),
        ("x", "y", "z"),
        np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32),
        numbers // 5,
        numbers,
        numbers * 0,
        tuple("abcdefghij"),
        rows_are_recordings=True,
        notes=(Note.of("A note", "ana.wav", Topic.EXTRACTION),),
        synthetic=True,
    )


def test_any_corpus_comes_back_and_is_private(store, table):
    write_store(store, table)
    assert_same(read_store(store), table)
    assert read_store(store).notes == table.notes
    assert not [path for path in (store, *store.rglob("*")) if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("name", ["features/c/1/0", "subject/c/2", "second/zarr.json", "corpus.json"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 3)])
def test_a_damaged_store_is_refused_and_can_be_rewritten(store, table, name, damage):
    write_store(store, table)
    damage(store / name)
    assert is_store(store)
    with pytest.raises(InputError, match=r"damaged|incomplete"):
        read_store(store)
    write_store(store, table)
    assert_same(read_store(store), table)


def test_a_newer_store_is_neither_read_nor_replaced(store, table):
    write_store(store, table)
    files.write_json(store / stores.MARK, {"format_version": 99})
    for action in (read_store, lambda path: write_store(path, table)):
        with pytest.raises(InputError, match="version 99"):
            action(store)


def test_other_folders_are_left_alone(folder, table):
    before = {path: path.stat().st_ctime_ns for path in (folder, *folder.rglob("*"))}
    for path in (folder, folder / "ann/1.wav"):
        assert not is_store(path)
        with pytest.raises(InputError, match="not a feature store"):
            write_store(path, table)
    assert {path: path.stat().st_ctime_ns for path in (folder, *folder.rglob("*"))} == before


def test_a_second_writer_waits(store, table, monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(stores, "say", lambda _: waiting.set())
    with ThreadPoolExecutor() as pool, stores.writing(store):
        second = pool.submit(write_store, store, table)
        assert waiting.wait(60) and not second.done()
    assert_same(read_store(store), table)


def test_only_what_changed_is_computed(folder, store, decoded):
    def computed(label="x", features=PAPER):
        decoded.clear()
        corpus, found = extract(listing(folder, label), features, store), set(decoded)
        assert_same(corpus, extract(listing(folder, label), features, None))
        assert_same(read_store(store), corpus)
        assert len(list(store.glob("cache/*.npz"))) == len(corpus.subjects.ids)
        return found

    assert computed() == {"ann", "bea", "cat"}
    assert computed() == computed(label="y") == set()
    record(folder / "bea/2.wav", 7)
    assert computed() == {"bea"}
    before = (folder / "ann/1.wav").stat()
    record(folder / "ann/1.wav", 8)
    os.utime(folder / "ann/1.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert computed() == {"ann"}
    shutil.rmtree(folder / "cat")
    assert computed() == set()
    os.truncate(next(store.glob("cache/*.npz")), 500)
    assert len(computed()) == 1
    assert computed(features=FeatureSettings(drop_silence=True)) == {"ann", "bea"}
    shutil.copy(folder / "ann/2.wav", folder / "bea/3.wav")
    with pytest.raises(InputError, match="under two subjects"):
        extract(listing(folder), PAPER, store)


def test_digests_follow_contents_and_not_places(folder, store, tmp_path):
    manifest = listing(folder)
    digests = subject_digests(manifest, store)
    assert not store.exists()
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert subject_digests(listing(copy), None) == digests
    record(copy / "bea/1.wav", 9)
    assert [name for name, new in subject_digests(listing(copy), None).items() if new != digests[name]] == [
        "bea"
    ]
    cut = (dataclasses.replace(manifest.recordings[0], end=2.0), *manifest.recordings[1:])
    assert subject_digests(dataclasses.replace(manifest, recordings=cut), None)["ann"] != digests["ann"]


def test_the_cache_is_private_and_remembers_digests(folder, store, monkeypatch):
    extract(listing(folder), PAPER, store)
    assert not [path for path in store.rglob("*") if path.stat().st_mode & 0o077]
    digests = subject_digests(listing(folder), None)
    monkeypatch.setattr(inventory, "_seen", {})
    monkeypatch.delattr("hashlib.file_digest")
    assert subject_digests(listing(folder), store) == digests


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


EXTRACT = """
import os, runpy, signal, sys
from pathlib import Path
from gbvvc_jax.features.extract import extract
here, folder, store, fatal, number = sys.argv[1:]
def watch(event, arguments):
    written = arguments[0] if event == "open" and "w" in str(arguments[1]) else ""
    if str(arguments[1] if event == "os.rename" else written).endswith(fatal):
        os.kill(os.getpid(), int(number))
shared = runpy.run_path(here)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
sys.addaudithook(watch)
extract(shared["listing"](Path(folder)), shared["PAPER"], Path(store))
print(*sys.modules)
"""


@pytest.mark.parametrize(
    ("fatal", "number"),
    [
        (stores.MARK, signal.SIGKILL),
        (".npz", signal.SIGKILL),
        (stores.COMPLETE, signal.SIGKILL),
        (".npz", signal.SIGINT),
    ],
)
def test_a_killed_extraction_resumes_to_the_same_rows(folder, store, decoded, fatal, number):
    assert python(EXTRACT, __file__, folder, store, fatal, int(number)).returncode == -number
    with pytest.raises(InputError):
        read_store(store)
    saved = sum(map(zipfile.is_zipfile, store.glob("cache/*.npz")))
    corpus = extract(listing(folder), PAPER, store)
    assert len(decoded) == 3 - saved and (saved == 3 or fatal != stores.COMPLETE)
    assert_same(corpus, extract(listing(folder), PAPER, None))
    assert not list(store.rglob("*.partial"))


def test_heavy_libraries_stay_unloaded(folder, store):
    extracting = python(EXTRACT, __file__, folder, store, "nothing", 0).stdout.split()
    assert "tensorstore" in extracting and not {"jax", "librosa", "av", "pandas"} & {*extracting}
    code = "import sys, pathlib, gbvvc_jax.features.store as s; s.read_store(pathlib.Path(sys.argv[1]))"
    reading = python(f"{code}; print(*sys.modules)", store).stdout.split()
    assert "tensorstore" in reading and not {"soundfile", "soxr", "scipy", "xxhash", "filelock"} & {*reading}
