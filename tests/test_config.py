import re
from pathlib import Path

import pytest
from small import gbvvc

from gbvvc_jax.config import defaults, load_config, load_settings
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.settings import DEFAULTS, FIELDS
from gbvvc_jax.main import main

ROOT = Path(__file__).parents[1]


CONFIGS = [path.relative_to(ROOT / "configs").as_posix() for path in sorted((ROOT / "configs").rglob("*.py"))]


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_loads_by_name_from_anywhere(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(name[:-3]) == load_config(f"configs/{name}") == load_config(ROOT / "configs" / name)


def test_the_ablations_end_at_the_papers_model_but_for_their_epochs():
    ablations = [load_settings(name).flat() for name in CONFIGS if name.startswith("ablations/")]
    passes = [(each["dam.domain_passes"], each["dam.main_passes"]) for each in ablations]
    assert passes == [(1, 2), (1, 1), (1, 2), (1, 2), (1, 2), (2, 1), (1, 2), (2, 2)]
    final = DEFAULTS
    assert dict(ablations[6].items() - final.items()) == {"train.epochs": 30, "dam.patience": 5}


def test_final_is_the_defaults():
    assert load_config("final") == defaults() and load_settings("final").flat() == DEFAULTS


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--config.train.epoch=3", "train.epoch; did you mean train.epochs?"),
        ("--config.train=3", "field train"),
        ("--config.train.epochs=0", "train.epochs"),
        ("--config.train.epochs=2.5", "train.epochs"),
        ("--config.train.balance=half", "train.balance"),
        ("--config.train.standardize=maybe", "train.standardize"),
        ("--config.split.kind=site", "one of one_out, stratified"),
        ("--config.features.set=mfcc", "one of clinical, egemaps, paper, wav2vec2, whisper"),
        ("--config.split.folds=1", "split.folds"),
        ("--config.dam.weight=nan", "dam.weight"),
        ("--config.optimizer.rate=inf", "optimizer.rate"),
        ("--config.model.encoder=128,,N", "model.encoder"),
        ("--config.data.subject_pattern=(", "data.subject_pattern"),
        ("--config.runtime.process=1", "runtime.process"),
        ("--config.runtime.processes=2", "runtime.coordinator"),
        ("--config.dam.weights=0.5", "dam.weights"),
        ("--config.dam.weights=0,5;0,9", "dam.weights"),
        ("--config.dam.weights=0.5,2", "dam.weights"),
        ("--config.bottleneck.epsilon=0", "bottleneck.epsilon"),
        ("--config.seed=-1", "seed"),
        ("--config=finall", "finall"),
        ("--wokdir=x", "wokdir"),
        ("--output=x.csv", "--output"),
        ("rnu", "rnu"),
    ],
)
def test_a_wrong_flag_is_refused_in_one_line_before_any_work(flag, named, tmp_path):
    with pytest.raises(InputError, match=re.escape(named)) as refusal:
        main([flag, f"--workdir={tmp_path / 'run'}"])
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "run").exists()


def test_a_config_file_with_a_misspelt_field(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("from gbvvc_jax.config import *\ndef get_config():\n    defaults().dam.weigth = 0.5\n")
    done = gbvvc(f"--config={path}", cwd=tmp_path)
    assert done.returncode == 2 and "weigth" in done.stderr and done.stderr.count("\n") == 1


def test_text_fields_stay_text():
    config = load_config("final", {"data.positive": "007", "data.ignore": "1,2", "dam.weight": 1})
    assert (config.data.positive, config.data.ignore, config.dam.weight) == ("007", "1,2", 1.0)


def test_helpfull_lists_every_field(capsys):
    assert main(["--helpfull"]) == 0
    assert set(re.findall(r"^  --config\.([\w.]+)=", capsys.readouterr().out, re.MULTILINE)) == set(FIELDS)


def test_the_docs_name_only_fields_that_exist():
    sections = "|".join({name.partition(".")[0] for name in FIELDS if "." in name})
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        named = re.findall(rf"(?:--config\.|`)((?:{sections})\.[a-z_]+)[`=]", page.read_text())
        unknown = {
            name
            for name in named
            if not name.endswith(("csv", "html", "json", "py", "accuracy", "probabilities"))
        }
        assert unknown <= set(FIELDS), page
