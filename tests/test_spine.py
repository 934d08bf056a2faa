"""What varies between studies is added in one place, and no later step knows a model by its name."""

import ast
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up import cohort, made_up_evaluation, made_up_predictions
from released.write import TINY
from sklearn import metrics
from small import gbvvc, small_corpus, small_table
from test_released import RELEASED

import gbvvc_jax
from gbvvc_jax.config import load_settings
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.evaluate import evaluate
from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.evaluation.types import Retraining
from gbvvc_jax.model.losses import cross_entropy
from gbvvc_jax.report.run_page import write_run_page
from gbvvc_jax.report.study import Study
from gbvvc_jax.report.summary import summary
from gbvvc_jax.storage import tables
from gbvvc_jax.storage.results import RunResults, results_as_json, results_from_json
from gbvvc_jax.training import split
from gbvvc_jax.training.learner import Learner
from gbvvc_jax.training.protocol import Encoder, Protocol, Role, protocol_of
from gbvvc_jax.training.tasks import Nuisance, Outcome
from gbvvc_jax.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("quick_programs")

PACKAGE = Path(gbvvc_jax.__file__).parent

TOY_FEATURES = """
import numpy as np

from gbvvc_jax.features.feature_set import FeatureSet


def rows(blocks):
    samples = np.concatenate(list(blocks))
    seconds = samples[: len(samples) // 16_000 * 16_000].reshape(-1, 16_000)
    return np.column_stack([seconds.max(1), seconds.std(1)])


FEATURE_SET = FeatureSet(("peak", "level"), rows)
"""
TOY_SPLIT = """
import numpy as np


def held_out(subjects, settings, seed):
    wards = np.array(subjects.covariates["ward"])
    return [np.flatnonzero(wards == ward) for ward in np.unique(wards)]
"""


def test_a_feature_set_and_a_split_are_one_new_file_each(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "gbvvc_jax")
    shutil.copytree(PACKAGE.parent / "configs", tmp_path / "configs")
    (package / "features" / "sets" / "toy.py").write_text(TOY_FEATURES)
    (package / "training" / "splits" / "by_ward.py").write_text(TOY_SPLIT)
    lines = pd.read_csv(RELEASED / "audio" / "manifest.csv")
    lines["path"] = [RELEASED / "audio" / path for path in lines.path]
    lines["ward"] = np.where(pd.factorize(lines.subject)[0] < 5, "north", "south")
    lines.to_csv(tmp_path / "manifest.csv", index=False)

    changes = TINY | {"features.set": "toy", "split.kind": "by_ward", "split.folds": 0}
    flags = ["--config=final", *(f"--config.{name}={value}" for name, value in changes.items())]
    in_the_copy = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = gbvvc("manifest.csv", "--workdir=run", *flags, cwd=tmp_path, env=in_the_copy)
    assert done.returncode == 0, done.stderr

    scored = pd.read_csv(tmp_path / "run" / "subjects.csv").merge(lines.drop_duplicates("subject"))
    assert scored.fold.tolist() == [1] * 5 + [2] * 7 == (1 + (scored.ward == "south")).tolist()
    assert not json.loads((tmp_path / "run" / "results.json").read_text())["partial"]
    assert pd.read_csv(tmp_path / "run" / "report" / "features.csv").Feature.tolist() == ["peak", "level"]
    own = [soundfile.read(path)[0] for path in lines.path[:2]]
    first_second = (own[0][:16_000] - np.concatenate(own).mean()) / np.concatenate(own).std()
    rows = gbvvc_jax.load_corpus(tmp_path / "run" / "features").features
    np.testing.assert_allclose(rows[0], [first_second.max(), first_second.std()], 1e-4)


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([[0, 1], [1, 2]], "nobody in two"),
        ([[0], []], "somebody out in every"),
        ([[0, 2, 4]], "all of class 'a'"),
    ],
)
def test_a_split_that_would_spoil_the_study_is_refused(monkeypatch, folds, message):
    monkeypatch.setattr(split, "import_kind", lambda *_: SimpleNamespace(held_out=lambda *_: folds))
    with pytest.raises(InputError, match=message):
        split.check_folds(small_corpus().subjects, load_settings().recipe)


class ClassAsANumber(Outcome):
    def loss(self, run, outputs, subjects):
        return jnp.square(outputs[:, 0] - 5.0 * run.label[subjects])

    def is_right(self, run, outputs, subjects):
        return self.loss(run, outputs, subjects) < 1

    def prediction(self, outputs):
        return outputs


class Site(Nuisance):
    def groups(self, run, subjects):
        return subjects // 2 % 2

    def loss(self, run, outputs, subjects):
        return cross_entropy(outputs, self.groups(run, subjects))

    adversary_loss = loss

    def is_right(self, run, outputs, subjects):
        return outputs.argmax(1) == self.groups(run, subjects)


def test_the_trainer_takes_another_outcome_and_another_nuisance():
    corpus = small_corpus(12, effect=3)
    corpus.features[:, 4] += 6 * (corpus.subject // 2 % 2)
    changes = {"split.folds": 2, "train.epochs": 25, "dam.domain_passes": 0, "dam.weight": 0.95}
    table = small_table(corpus, changes | {"train.restart": True, "optimizer.name": "adam"})
    learner, run = Learner(table.recipe, ClassAsANumber(1), Site(2)), table[0]
    phases = {name: table.protocol.phases[name] for name in ("ism", "dam")}
    with Trainer(table, phases, 1, devices=jax.devices()[:1], learner=learner) as trainer:
        record = trainer.train([0])[0].record
    assert record["ism.right"][: run.validation.size].mean() > 0.9  # of the site, where guessing gives 0.5
    truth = corpus.subjects.class_numbers[corpus.subject[run.held_out.index[: run.held_out.size]]]
    predicted = record["dam.probabilities"][: len(truth), 0]
    assert predicted[truth == 1].mean() > 3 > 2 > predicted[truth == 0].mean()


def test_evaluation_storage_and_the_report_follow_any_protocol(tmp_path):
    first, second = Role("base", "simple model", "is simple"), Role("best", "fine model", "is fine")
    known = made_up_predictions(cohort())
    phases = dict.fromkeys(("base", "best"), known.protocol.phases["dam"])
    encoders = Encoder(first, None, "first"), Encoder(second, None, "second")
    accuracy = {"first": 0.7, "second": 0.2}

    def renamed(record):
        probabilities = dict(zip(phases, record.probabilities.values(), strict=True))
        return replace(record, probabilities=probabilities, accuracy=accuracy, lda_accuracy=accuracy)

    protocol = Protocol(phases, (first, second), encoders, ("best",))
    predictions = replace(known, protocol=protocol, folds=tuple(map(renamed, known.folds)))
    results = RunResults(evaluate(predictions, NamedColumns(), Retraining()))
    saved = results_as_json(results)
    assert saved["statistics"]["best"]["auc"]["value"] == made_up_evaluation(cohort()).headline.auc.value
    assert results_from_json(json.loads(json.dumps(saved)), protocol) == results

    def no_model(*_):
        raise FileNotFoundError

    write_run_page(tmp_path / "report.html", Study(predictions, results, True, {}, {}, no_model))
    page = re.sub(r"(?s)base64,[^\"]*|<h2>Config.*?</section>", "", (tmp_path / "report.html").read_text())
    text = " ".join([page, summary(results), *saved["statistics"], *dict(tables.subject_table(predictions))])
    assert "fine model (BEST)" in text and "best_score" in text
    assert not re.search(r"(?i)(?<![a-z])(icm|ism|dam|usm)(?![a-z])", text)


def test_released_results_lose_nothing_on_their_way_through_the_types():
    def holds(found, expected):
        if isinstance(expected, dict):
            return all(holds(found[key], value) for key, value in expected.items())
        if isinstance(expected, list):
            return len(found) == len(expected) and all(map(holds, found, expected))
        return found == expected

    saved = json.loads((RELEASED / "finished" / "results.json").read_text())
    assert all(saved[key] for key in ("seeds", "privacy", "severity", "covariates"))
    assert holds(results_as_json(results_from_json(saved, protocol_of(load_settings("final").recipe))), saved)


@pytest.mark.parametrize("seed", range(3))
def test_roc_curves_are_scikit_learns_and_enclose_the_auc(seed):
    predictions = made_up_predictions(cohort(effect=0.3), skill=1, seed=seed)
    evaluation, held_out = evaluate(predictions, NamedColumns(), Retraining()), score_subjects(predictions)
    expected = metrics.roc_curve(held_out.truth, held_out.detectors["dam"].ranking)[:2]
    assert {*zip(*vars(evaluation.roc["dam"]).values(), strict=True)} <= {*zip(*expected, strict=True)}
    for key, figures in (
        ("dam", evaluation.headline),
        ("logistic", evaluation.baselines["logistic"].performance),
    ):
        assert metrics.auc(*vars(evaluation.roc[key]).values()) == pytest.approx(figures.auc.value)


def test_the_package_keeps_its_shape():
    sources = {path: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    assert len([path for path in PACKAGE.iterdir() if path.is_file()]) <= 7
    naming = [
        path for path, text in sources.items() if re.search(r"(?i)(?<![a-z])(icm|ism|usm)(?![a-z])", text)
    ]
    assert {path.name for path in naming} == {"recipe.py", "protocol.py"}
    functions = (
        f for text in sources.values() for f in ast.walk(ast.parse(text)) if isinstance(f, ast.FunctionDef)
    )
    assert (
        len({x for f in functions for x in ast.walk(f) if isinstance(x, ast.Import | ast.ImportFrom)}) <= 14
    )
