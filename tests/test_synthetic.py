"""The synthetic cohort, through the real audio path."""

import csv

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.synthetic import synthesize
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.extract import extract


def cohort(**changes):
    settings = {"subjects": 4, "recordings": 2, "seconds": 2, **changes}
    return load_settings(changes={f"cohort.{name}": value for name, value in settings.items()}).cohort


def sounds(manifest):
    return [recording.path.read_bytes() for recording in manifest.recordings]


def test_the_manifest_on_disk_is_the_one_returned(tmp_path):
    manifest = synthesize(cohort(subjects=10), tmp_path)
    people = manifest.subjects
    assert manifest.synthetic and list(people.ids) == sorted(people.ids)
    assert sorted(people.labels) == ["case"] * 5 + ["control"] * 5
    with (tmp_path / "manifest.csv").open() as file:
        assert list(csv.reader(file))[1:] == [
            [
                each.name,
                people.ids[each.subject],
                people.labels[each.subject],
                people.covariates["age"][each.subject],
            ]
            for each in manifest.recordings
        ]


def test_a_cohort_is_seeded_resumed_and_replaced(tmp_path):
    manifest = synthesize(cohort(), tmp_path)
    first, kept = sounds(manifest), manifest.recordings[0].path.stat().st_mtime_ns
    manifest.recordings[3].path.unlink()
    assert sounds(synthesize(cohort(), tmp_path)) == first
    assert manifest.recordings[0].path.stat().st_mtime_ns == kept
    assert not {*sounds(synthesize(cohort(seed=1, recordings=1), tmp_path))} & {*first}
    assert len(list(tmp_path.glob("*.wav"))) == 4


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "manifest.csv").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        synthesize(cohort(), tmp_path)
    assert (tmp_path / "manifest.csv").read_text() == "mine"


def test_the_effect_touches_the_cases_only(tmp_path):
    without, planted = (synthesize(cohort(effect=size), tmp_path / str(size)) for size in (0, 10))
    changed = [one != other for one, other in zip(sounds(without), sounds(planted), strict=True)]
    assert changed == [planted.subjects.labels[each.subject] == "case" for each in planted.recordings]


@pytest.mark.parametrize(("effect", "low", "high"), [(0, 0.3, 0.7), (1, 0.78, 0.98)])
def test_the_effect_is_found_only_when_planted_and_speakers_always(tmp_path, effect, low, high):
    manifest = synthesize(cohort(subjects=78, seconds=5, effect=effect), tmp_path)
    corpus = extract(manifest, load_settings("fast").features, None)
    rows, subject, labels = corpus.features, corpus.subject, corpus.subjects.class_numbers
    model = LinearDiscriminantAnalysis(priors=[0.5, 0.5])
    scores = cross_val_predict(
        model, rows, labels[subject], groups=subject, cv=GroupKFold(13), method="predict_proba"
    )
    assert low < roc_auc_score(labels, np.bincount(subject, scores[:, 1]) / np.bincount(subject)) < high
    first = corpus.recording % 2 == 0
    assert (
        LinearDiscriminantAnalysis().fit(rows[first], subject[first]).score(rows[~first], subject[~first])
        > 0.7
    )
