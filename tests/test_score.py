import json
from pathlib import Path

import numpy as np
import pytest

from gbvvc_jax import score_figures
from gbvvc_jax.config import defaults
from gbvvc_jax.corpus.scores import read_trials
from gbvvc_jax.errors import InputError
from gbvvc_jax.main import main

SCORES = Path(__file__).parent / "data" / "scores"


def score(capsys, *paths):
    assert main(["score", *map(str, paths)]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_table_gives_the_expected_keys(capsys):
    expected = json.loads((SCORES / "expected.json").read_text())["cases"]["nonmated_in_between"]
    figures = score(capsys, SCORES / "nonmated_in_between.csv")
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert (figures["mated"], figures["non_mated"], figures["resampled"]) == (2000, 5000, "trials")


@pytest.mark.parametrize(
    "text",
    [
        "score,mated\n1.5,1\n-0.25,0\n",
        "\ufeffMated;Score\r\nTRUE;1,5\r\n\r\nFALSE;-0,25\r\n;\r\n",
        "My scores\n\n,score,target\n0, 1.5, target\n1, -0.25, nontarget\n",
        "score\tmated\n1.5\t1.0\n-0.25\t0.0",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    trials = read_trials([tmp_path / "s.csv"], defaults().data)
    assert (trials.scores.tolist(), trials.mated.tolist()) == ([1.5, -0.25], [True, False])


def test_kaldi_files_are_joined_on_the_pair(tmp_path, capsys):
    random = np.random.default_rng(0)
    pairs = [(f"s{a}", f"u{b}", a == b % 8) for a in range(8) for b in range(48)]
    values = random.normal(size=len(pairs)) + [2 * mated for *_, mated in pairs]
    keys = [f"{a} {b} {'target' if mated else 'nontarget'}" for a, b, mated in pairs]
    lines = [f"{a}\t{b}  {value}" for (a, b, _), value in zip(pairs, values, strict=True)]
    (tmp_path / "trials").write_text("\ufeff" + "\r\n".join([*keys, "", keys[0]]), encoding="utf-8")
    (tmp_path / "scores").write_text("\n".join([*random.permutation(lines), "s0 other 9"]))
    rows = (f"{a},{b},{value},{mated}" for (a, b, mated), value in zip(pairs, values, strict=True))
    (tmp_path / "all.csv").write_text("\n".join(["enrolment,test,score,mated", *rows]))

    figures = score(capsys, tmp_path / "scores", tmp_path / "trials")
    assert figures == score(capsys, tmp_path) == score(capsys, tmp_path / "all.csv")
    assert (figures["mated"], figures["resampled"], figures["top_1_chance"]) == (48, "speakers", 1 / 8)
    assert figures["top_1"] == np.mean(values.reshape(8, 48).argmax(0) == np.arange(48) % 8)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["score,mated\n1,1\nabc,0\n"], "line 3: the score 'abc'"),
        (["score,mated\n1,1\ninf,0\n"], "line 3: the score 'inf'"),
        (["score,mated\n1,1\n2,\n"], "line 3: '' is none of"),
        (["1.5,1\n2.5,0\n"], "needs a header"),
        (["a x target\nb x nontarget\n", "a x 1\n"], "line 2: 1 has no score for b x"),
        (["a x target\n", "a x 1\n\na x 2\n"], "line 3: 1 line 1 gives this pair otherwise"),
        (["a x target\nb x\n", "a x 1\n"], "line 2: expected three words"),
        (["a x 1\n", "a x 1\n"], "exactly one"),
        (["\n", "a x 1\n"], "is empty"),
        ([], "give a table"),
    ],
)
def test_damaged_files_name_the_cause(tmp_path, texts, message):
    paths = [tmp_path / str(number) for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_trials(paths, defaults().data)


def test_one_list_of_ids_is_refused_and_not_passed_over():
    with pytest.raises(InputError, match="one enrolment ID and one test ID"):
        score_figures([0.1, 0.9], [0, 1], enrolment=["a", "b"])
