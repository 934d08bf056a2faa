import random

import numpy as np
import pandas as pd
import pytest

from gbvvc_jax.config import load_config
from gbvvc_jax.corpus import checks
from gbvvc_jax.corpus.labels import positive_class
from gbvvc_jax.corpus.read import read_frame, read_source
from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.report.corpus import describe
from gbvvc_jax.support.files import write_csv

IDS = ("007", "8", "=1+1", "José", "NA", "s6")
FEATURES = ("jitter", "pitch", "mfcc")


def settings(path="", **flags):
    return load_config(
        "final", {f"data.{name}": value for name, value in {"path": path, **flags}.items()}
    ).data


def read(path, **flags):
    return read_source(settings(path, **flags))


def from_frame(frame, labelled=True, feature_names=None, **flags):
    return read_frame(frame, settings(**flags), labelled=labelled, feature_names=feature_names)


def table(ids=IDS):
    """Already in a corpus's order: each subject has 2 recordings of 3 seconds."""
    rows = [
        (s, ["pd", "control"][n % 2], f"take{r}", t)
        for n, s in enumerate(ids)
        for r in "12"
        for t in (0, 1, 5)
    ]
    frame = pd.DataFrame(rows, columns=["subject", "condition", "recording", "second"])
    frame[list(FEATURES)] = (
        np.random.default_rng(0).normal([0, 1500, 0], [1, 400, 1], (len(rows), 3)).round(4)
    )
    return frame


def assert_is_the_table(corpus):
    frame = table()
    assert corpus.subjects.ids == IDS
    assert corpus.subjects.labels == ("pd", "control") * 3
    assert tuple(name.lower() for name in corpus.feature_names) == FEATURES
    assert [corpus.subjects.ids[n] for n in corpus.subject] == list(frame.subject)
    assert [corpus.recording_names[n] for n in corpus.recording] == list(frame.recording)
    assert list(corpus.recording) == list(np.arange(36) // 3)
    assert list(corpus.second) == list(frame.second)
    np.testing.assert_array_equal(corpus.features, frame[list(FEATURES)].to_numpy("float32"))


def refusal(call, *arguments, **flags):
    with pytest.raises(InputError) as caught:
        call(*arguments, **flags)
    return str(caught.value)


def csv_text(**options):
    return table().to_csv(**{"index": False, **options})


HEADER, _, BODY = csv_text().partition("\n")
SAVED = {
    "clean": csv_text(),
    "tabs": csv_text(sep="\t"),
    "spaces": csv_text(sep=" ").replace(" ", "   "),
    "decimal commas": csv_text(sep=";", decimal=","),
    "quoted decimal commas": csv_text(decimal=","),
    "thousands": csv_text(float_format="{:,.4f}".format),
    "windows": "\ufeff" + csv_text(lineterminator="\r\n"),
    "old mac": csv_text(lineterminator="\r"),
    "title": "Voices, spring, first round\nSubject,all\n\n" + csv_text(),
    "wide title": "a, b, c, d, e, f, g, h, i\n" + csv_text(),
    "semicolons in cells": table().assign(tags="a;b").to_csv(index=False),
    "padded title": "Voices;;;;;;\n;;;;;;\n" + csv_text(sep=";"),
    "empty rows": csv_text().replace("\n", "\n\n,,,,,,\n  \n"),
    "margins": "".join(f",{line},,\n" for line in csv_text().splitlines()),
    "stray spaces": csv_text().replace(",", " , "),
    "spaces before quotes": csv_text(quoting=1).replace(",", ", "),
    "upper-case header": f"{HEADER.upper()}\n{BODY}",
    "label spellings": csv_text().replace(",pd,", ", P D,", 1).replace("control", "Control", 2),
    "decomposed accent": csv_text().replace("é", "e\u0301", 2),
    "minus sign": csv_text().replace("-", "\N{MINUS SIGN}"),
    "index": csv_text(index=True),
    "concatenated": csv_text() * 2,
    "no last newline": csv_text().rstrip(),
    "side note": f"{HEADER},\n" + BODY.replace("\n", ',"check, twice\nlater"\n', 1),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(tmp_path, way):
    (tmp_path / "t.txt").write_bytes(SAVED[way].encode())
    assert_is_the_table(read(tmp_path / "t.txt"))


def test_parquet_workbook_and_frame(tmp_path):
    table().astype({"condition": "category"}).set_index("subject").to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read(tmp_path / "t.parquet"))
    assert_is_the_table(from_frame(table().set_index(["subject", "recording"])))
    frame = table().replace("=1+1", "'=1+1")
    with pd.ExcelWriter(tmp_path / "t.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["Voices"]}).to_excel(book, sheet_name="Notes")
        merged = frame.set_index(["subject", "condition", "recording", "second"])
        merged.to_excel(book, sheet_name="Rows", startrow=2, startcol=1)
    assert_is_the_table(read(tmp_path / "t.XLSX"))


def test_two_tables_in_a_workbook(tmp_path):
    frame = table(list("abcd"))
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        frame.drop(columns="condition").to_excel(book, sheet_name="Rows", index=False)
        frame[["subject", "condition"]].drop_duplicates().to_excel(book, sheet_name="People", index=False)
    assert "Rows, People: choose one with data.sheet" in refusal(read, path)
    corpus = read(path, sheet="rows", subjects=path, subjects_sheet="people")
    assert corpus.subjects.labels == ("pd", "control") * 2


def test_exported_table_reads_back(tmp_path):
    write_csv(tmp_path / "t.csv", list(table()), table().itertuples(index=False))
    assert "'=1+1" in (tmp_path / "t.csv").read_text(encoding="utf-8")
    assert_is_the_table(read(tmp_path / "t.csv"))


@pytest.mark.parametrize("dropped", [[], ["second"], ["recording"], ["recording", "second"]])
def test_line_order_and_repeats_change_nothing(dropped):
    frame = table().drop(columns=dropped)
    expected = from_frame(frame)
    assert len(expected.features) == 36
    assert expected.rows_are_recordings == ("recording" in dropped)
    for seed in range(5):
        rows = [*range(36), *random.Random(seed).choices(range(36), k=10)]
        corpus = from_frame(frame.iloc[rows].sample(frac=1, random_state=seed))
        if "recording" not in dropped:
            assert corpus.recording_names == expected.recording_names
        # Without times, `second` tells the user which line a row is.
        for name in ("features", "subject", "recording", *(["second"] if dropped != ["second"] else [])):
            np.testing.assert_array_equal(getattr(corpus, name), getattr(expected, name))


def test_every_problem_is_listed_by_line(tmp_path):
    frame = table().astype(object).assign(remark="")
    frame.loc[0, "remark"] = "two\nlines"
    frame.loc[2, "jitter"], frame.loc[3, "pitch"], frame.loc[4, "mfcc"] = "oops", np.inf, 1e99
    frame.loc[7, "subject"], frame.loc[13, "condition"] = "", "control"
    frame.loc[18:23, "condition"] = "n/a"
    frame.loc[30:, "condition"] = "als"
    (tmp_path / "t.csv").write_text("Title\n\n" + frame.to_csv(index=False), encoding="utf-8")
    message = refusal(read, tmp_path / "t.csv")
    for expected in (
        "t.csv line 7: column 'jitter' holds 'oops'",
        "t.csv line 8: column 'pitch' holds 'inf'",
        "t.csv line 9: column 'mfcc' holds '1e+99'",
        "t.csv line 12: no subject ID",
        "'=1+1' has two labels: 'pd' at t.csv line 17 and 'control' at t.csv line 18",
        "t.csv line 23: 'José' has no class",
        "class 'als' has one subject",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "is empty"),
        (HEADER, "no rows below its header"),
        (csv_text().replace("take2", "take,2", 1), "line 5: more cells than the header"),
        (csv_text() * 4 + "a,pd,b,0,1,2,3,4\n", "line 149: more cells than the header"),
        (csv_text().replace("take2", '"take2', 1), "line 5: a quote is not closed"),
        (csv_text().replace("mfcc", "Pitch"), "columns of one name (pitch, Pitch)"),
        (csv_text().replace("recording", "speaker"), "choose one with data.subject"),
        (csv_text().replace("subject", "who"), "rows are never taken for people"),
        (csv_text().replace("condition", "what"), "no column of classes: set data.label"),
        (csv_text().replace("control", "PD"), "training needs two classes"),
        (csv_text().replace("s6", "S6", 1), "differ only in case or spacing"),
        (csv_text().replace("s6", "s6\x1b[0m", 1), "control character"),
        (csv_text().replace("take1", "", 1), "line 2: column 'recording' is empty"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    assert expected in refusal(read, tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_damaged_files(tmp_path, name):
    (tmp_path / name).write_bytes(random.Random(0).randbytes(500))
    assert name in refusal(read, tmp_path / name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_take_a_flag(tmp_path, encoding):
    (tmp_path / "t.csv").write_text(csv_text(), encoding=encoding)
    assert "data.encoding" in refusal(read, tmp_path / "t.csv")
    assert_is_the_table(read(tmp_path / "t.csv", encoding=encoding))


def test_ambiguous_comma_takes_a_flag(tmp_path):
    (path := tmp_path / "t.csv").write_text("subject;label;x\na;1;1,250\nb;1;2,500\nc;0;3,125\nd;0;1,750\n")
    assert "line 2: column 'x' holds '1,250', whose decimal mark is in doubt" in refusal(read, path)
    assert list(read(path, decimal="comma").features[:, 0]) == [1.25, 2.5, 3.125, 1.75]
    assert list(read(path, decimal="point").features[:, 0]) == [1250, 2500, 3125, 1750]


def test_columns_that_are_not_features():
    frame = table().assign(
        counter=np.random.default_rng(0).permutation(60)[:36],
        taken=1.7e9 + np.arange(36) * 1000.5,
        Timestamp=0.5,
        site=np.repeat(list("xxyyzz"), 6),
        mood=list("ab") * 18,
        Age=np.repeat(np.arange(50, 56), 6),
        blank=np.nan,
        room=3,
    )
    corpus = from_frame(frame, ignore=" ROOM, ")
    assert_is_the_table(corpus)
    assert set(corpus.subjects.covariates) == {"site", "Age", "room"}
    assert corpus.subjects.covariates["Age"] == ("50", "51", "52", "53", "54", "55")
    assert all(name in " ".join(map(str, corpus.notes)) for name in frame.columns[7:])
    assert from_frame(frame, ignore="room", allow="age").feature_names == (*FEATURES, "Age")
    assert "no column 'rooom': set data.ignore" in refusal(from_frame, frame, ignore="rooom")


def test_a_row_number_called_id_is_not_a_subject():
    frame = table().drop(columns="subject").assign(ID=range(36))
    assert "may number rows" in refusal(from_frame, frame)
    corpus = from_frame(frame, subject="id")
    assert len(corpus.subjects.ids) == 36
    assert not corpus.subjects.covariates


def test_a_recording_under_two_names_is_kept_once():
    frame = table()
    corpus = from_frame(pd.concat([frame[:3].assign(recording="take9"), frame]))
    assert_is_the_table(corpus)
    assert "(3 dropped)" in corpus.notes[-1].text


@pytest.mark.parametrize(("source", "target"), [(0, 30), (30, 0)])
def test_a_recording_under_two_subjects_is_refused(source, target):
    frame = table()
    copy = frame[source : source + 1].assign(subject=frame.subject[target], condition=frame.condition[target])
    message = refusal(from_frame, pd.concat([frame, copy.assign(recording="part")]))
    assert "same recording is under another subject" in message
    assert "row 37" in message
    assert f"row {source + 1}" in message


def test_silence_and_chance_are_not_shared_recordings():
    frame = table().drop(columns=["recording", "second"])
    frame.loc[[0, 6, 12], list(FEATURES)] = 0
    assert len(from_frame(frame).features) == 36
    frame = table([f"s{n}" for n in range(30)]).drop(columns=["recording", "second"])
    frame[list(FEATURES)] = np.random.default_rng(0).integers(5, size=(180, 3))
    assert len(from_frame(frame).features) == len(frame.drop_duplicates())


def test_a_column_that_gives_the_class_away():
    def scored(subjects):
        frame = table([f"s{n}" for n in range(subjects)])
        return frame.assign(burden=frame.jitter + 20 * (frame.condition == "pd"))

    assert "column 'burden' separates" in refusal(from_frame, scored(20))
    assert from_frame(scored(20), ignore="burden").feature_names == FEATURES
    assert "burden" in from_frame(scored(20), allow="burden").feature_names
    assert "burden" in from_frame(scored(8)).feature_names  # 2 orders in 70, for each of 4 columns


def test_facts_about_a_person_are_covariates():
    frame = table([f"s{n:02}" for n in range(20)])
    burden = [0, 0, *(n % 2 * 0.5 for n in range(2, 4)), *((n + 3) * (1 - n % 2) for n in range(4, 20))]
    frame = frame.assign(burden=np.repeat(burden, 6), flat=1.5, speaker_num=np.arange(120) // 6)
    corpus = from_frame(frame.assign(Class=(frame.condition == "pd") * 1))
    assert corpus.feature_names == (*FEATURES, "flat")
    assert list(map(float, corpus.subjects.covariates["burden"])) == burden
    assert "Not a feature (one value per subject): burden." in map(str, corpus.notes)
    assert from_frame(frame, allow="burden").feature_names == (*FEATURES, "burden", "flat")
    assert "'burden' separates" in refusal(from_frame, frame.assign(burden=(frame.condition == "pd") * 1))
    means = frame.assign(**frame.groupby("subject")[["jitter", "pitch"]].transform("mean"))
    for kept in (means, frame[::6]):
        assert from_frame(kept).feature_names == (*FEATURES, "burden", "flat")
    few = table().iloc[[0, 1, 6, 12, 18, 24, 30]].assign(breaks=[0, 0, 1, 1, 0, 2, 0])
    assert "breaks" in from_frame(pd.concat([few] * 5)).feature_names


@pytest.mark.parametrize("name", ["second", "timestamp", "start", "time"])
def test_whole_times_are_kept(name):
    assert_is_the_table(from_frame(table().rename(columns={"second": name})))
    dated = table().drop(columns="second").assign(**{name: [f"2020-{n:02}" for n in range(36)]})
    assert list(from_frame(dated).second) == [0, 1, 2] * 12


def test_every_new_row_can_be_found(tmp_path):
    frame = table().drop(columns="second").iloc[[*range(35, -1, -1), 3, 3]]
    values = frame[list(FEATURES)].to_numpy("float32")
    loose = frame.drop(columns="recording")
    (path := tmp_path / "t.csv").write_text("Title\n" + loose.to_csv(index=False), encoding="utf-8")
    for corpus, word, first in (
        (from_frame(loose, labelled=False), "row ", 1),
        (read_source(settings(path), labelled=False), "line ", 3),
    ):
        rows = [int(name.removeprefix(word)) - first for name in corpus.recording_names]
        assert sorted(rows) == list(range(38))
        np.testing.assert_array_equal(corpus.features, values[rows])
    corpus = from_frame(frame, labelled=False)
    rows = np.lexsort((frame.recording, frame.subject))
    np.testing.assert_array_equal(
        corpus.features[np.lexsort((corpus.second, corpus.recording))], values[rows]
    )


def test_new_people_need_no_labels_and_do_not_affect_each_other():
    frame = table().drop(columns="condition").assign(Age=np.arange(36), junk="?")
    frame.loc[6:8, list(FEATURES)] = frame.loc[0:2, list(FEATURES)].to_numpy()
    names = ("mfcc", "age", "jitter")
    everyone = from_frame(frame, labelled=False, feature_names=names)
    assert everyone.feature_names == names
    assert everyone.subjects.labels == ("",) * 6
    for number, subject in enumerate(IDS):
        own = frame[frame.subject == subject]
        alone = from_frame(own, labelled=False, feature_names=names)
        np.testing.assert_array_equal(alone.features, own[["mfcc", "Age", "jitter"]].to_numpy("float32"))
        np.testing.assert_array_equal(alone.features, everyone.features[everyone.subject == number])
    assert "lacks the model's features hnr" in refusal(from_frame, frame, False, ["jitter", "hnr"])


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_SUBJECTS", "MOST_FEATURES", "MOST_VALUES"])
def test_limits(monkeypatch, limit):
    corpus = from_frame(table())
    checks.check_corpus(corpus)
    monkeypatch.setattr(checks, limit, 2)
    assert "limit" in refusal(from_frame, table())
    assert "limit" in refusal(checks.check_corpus, corpus)


@pytest.mark.parametrize(
    ("positive", "other"),
    [("als", "healthy"), ("VVG", "noVVG"), ("1", "0"), ("ALS", "HC"), ("AD", "Non dementia"), ("M", "F")],
)
def test_default_positive_class(positive, other):
    subjects = Subjects(("a", "b"), (positive, other))
    assert positive_class(subjects, "") == positive
    assert positive_class(subjects, f" {other.swapcase()}") == other
    assert "data.positive" in refusal(positive_class, subjects, "maybe")


def test_description():
    corpus = from_frame(table())
    text = describe(corpus, "")
    assert "pd: 3 subjects, 6 recordings, 18 rows" in text
    assert "Subjects: 007, 8, =1+1, José, NA and 1 more" in text
    assert "3 features: jitter, pitch, mfcc" in text
    assert "Positive class: pd (taken by default" in text
    assert describe(corpus, "pd").endswith("Positive class: pd")


def test_naranjo(real_data):
    clean = read(real_data / "tables/naranjo2016.csv", ignore="Gender")
    expected = pd.read_csv(real_data / "tables/naranjo2016.csv").iloc[:, 4:].drop_duplicates()
    assert clean.features.shape == (239, 44)
    np.testing.assert_allclose(clean.features, expected, rtol=1e-7)
    np.testing.assert_array_equal(
        read(real_data / "tables/naranjo2016_rows_doubled.csv").features, clean.features
    )
    assert "data.subject" in refusal(read, real_data / "tables/naranjo2016_no_subject.csv")


def test_sakar(real_data):
    path = real_data / "tables/sakar2013.txt"
    assert "column '28' separates" in refusal(read, path, subject=1, label=29)
    corpus = read(path, subject=1, label=29, ignore=28)
    assert corpus.features.shape == (1040, 26)
    assert corpus.subjects.labels.count("1") == corpus.subjects.labels.count("0") == 20
