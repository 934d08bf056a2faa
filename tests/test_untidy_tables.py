"""Each kind of untidy table: what is no feature, what is missing, and who is one person."""

import numpy as np
import pandas as pd
import pytest
from made_up import covariates_of
from test_corpus_tables import from_frame, read, refusal

from gbvvc_jax.confounds.association import is_nested
from gbvvc_jax.corpus.names import PAPER_FEATURES, why_not_a_feature

RANDOM = np.random.default_rng(0)
PERSON = np.arange(240) // 6
IS_CASE = PERSON % 2
TABLE = pd.DataFrame(RANDOM.normal(5, 1, (240, 3)).round(4), columns=["jitter", "shimmer", "hnr"])
TABLE = TABLE.assign(subject=[f"P{n:02}" for n in PERSON], condition=np.where(IS_CASE, "case", "control"))
MEASURES = ("jitter", "shimmer", "hnr")

NO_FEATURES = [
    "motor_UPDRS",
    "totalUPDRS",
    "UPDRS-III",
    "mdsupdrs3",
    "PHQ9",
    "phq_8_total",
    "HAM-D",
    "ALSFRS-R",
    "MoCA",
    "H&Y",
    "symptom_score",
    "Score",
    "test_time",
    "visit_day",
    "days_since_baseline",
    "Month",
    "visitNumber",
    "disease_duration",
    "recording_date",
    "timepoint",
    "redcap_event_name",
    "voice_complete",
    "dx___2",
    "site_id",
    "file_id",
    "sample_rate",
    "batch",
    "age_at_visit",
    "Gender",
    "site",
    "device",
    "levodopa_dose",
    "ALS_FRS_R",
    "totalscore",
    "studyday",
    "YBOCS",
    "totalybocs",
    "visitnum",
    "motor",
    "t",
    "bulbar_subscore",
    "fu_time",
    "row_num",
    "is_train",
    "BMI",
    *("HRSD", "Y-BOCS", "PHQtotal", "cdrglobal", "EXAMDATE", "VISCODE", "trial_num", "PTID", "birthyear"),
    "weight",
]
FEATURES = [
    "phonation_time",
    "max_phonation_time",
    "rise_time",
    "voice_onset_time",
    "reaction_time",
    "pause_duration",
    "duration",
    "speaking_time",
    "Jitter(%)",
    "Shimmer:APQ11",
    "RPDE",
    "DFA",
    "PPE",
    "NHR",
    "spectral_center_of_gravity",
    "peak_height",
    "gop_score",
    "jitter_z_score",
    "voice_turbulence_index",
    "F0semitoneFrom27.5Hz_sma3nz_amean",
    "audspec_lengthL1norm_sma_upleveltime25",
    "MeanVoicedSegmentLengthSec",
    "loudnessPeaksPerSec",
    "numPeriodsPulses",
    "tqwt_energy_dec_1",
    "IMF_SNR_SEO",
    "Delta0",
    "MDVP:Fo(Hz)",
    "D2",
    "spread1",
    "words_per_minute",
    "average_voltage",
    "percentage_voiced",
    "image_1",
    "e0",
    "z12",
    "sentiment_score",
    "ddk_repetition_rate",
    "repetition_count",
    "vocal_fold_contact",
    "F0_peak_location",
    "vocal_dose",
    "AVQI_score",
    "liwc_anxiety",
    "T0",
    *("coherence_score", "anxiety_words", "session_f0", "source_tilt", "update_rate"),
    "total_pause_time",
]


def test_names():
    assert [name for name in NO_FEATURES if not why_not_a_feature(name)] == []
    assert [name for name in (*FEATURES, *PAPER_FEATURES) if why_not_a_feature(name)] == []


def test_what_varies_by_visit_is_no_feature_and_is_listed():
    visit = np.arange(240) // 2
    frame = TABLE.assign(
        test_time=RANDOM.uniform(0, 180, 120)[visit],
        total_UPDRS=RANDOM.normal(30, 9, 240),
        xyz=RANDOM.normal(size=120)[visit],
        phonation_time=RANDOM.normal(9, 2, 240),
    )
    corpus = from_frame(frame)
    assert corpus.feature_names == (*MEASURES, "phonation_time")
    shown = [note.public for note in corpus.notes]
    assert "Not a feature (a clinical scale): total_UPDRS." in shown
    assert "Not a feature (one value per visit): xyz." in shown
    assert "Not a feature (a visit or its time): test_time." in shown
    assert {"total_UPDRS", "xyz"} < {*from_frame(frame, allow="total_UPDRS,xyz").feature_names}


def spoilt(values, rows):
    return np.where(np.isin(np.arange(240), rows), values[6] + values[0] - values, values)


@pytest.mark.parametrize(
    "column",
    [
        spoilt(IS_CASE, [3]),
        spoilt(0.5 + 2 * IS_CASE, range(0, 240, 25)),
        spoilt(20 * IS_CASE + RANDOM.integers(8, size=240), [3, 50]),
        spoilt(9 * IS_CASE + RANDOM.normal(size=240), [3, 50]),
        np.where(IS_CASE, RANDOM.normal(size=240), np.nan),
    ],
)
def test_the_label_in_disguise_is_named(column):
    assert "column 'y'" in refusal(from_frame, TABLE.assign(y=column))
    assert "y" in from_frame(TABLE.assign(y=column), allow="y").feature_names


def test_a_small_study_and_a_column_of_one_class():
    assert "column 'y'" in refusal(from_frame, TABLE.assign(y=spoilt(IS_CASE, [3]))[:72])
    y = np.where(IS_CASE & (np.arange(240) % 5 > 0), RANDOM.normal(size=240), np.nan)
    assert "column 'y' is nearly always empty" in refusal(from_frame, TABLE.assign(y=y))


def test_an_age_or_a_site_that_changes_between_visits_stays_a_covariate():
    later = np.arange(240) % 2
    covariates = from_frame(
        TABLE.assign(age=30 + PERSON + later, site=2 * IS_CASE + later)
    ).subjects.covariates
    assert covariates["age"][:2] == ("30.5", "31.5") and covariates["site"][:2] == ("0 + 1", "2 + 3")


def test_a_strong_measure_is_no_disguise():
    assert "f0" in from_frame(TABLE.assign(f0=3.5 * IS_CASE + RANDOM.normal(size=240))).feature_names


@pytest.mark.parametrize(
    ("values", "code", "is_named"),
    [
        (RANDOM.normal(0, 1, 240), -9, True),
        (RANDOM.uniform(18, 90, 240), -8, True),
        (RANDOM.uniform(18, 90, 240), 999, True),
        (RANDOM.uniform(80, 300, 240), -1, True),
        *((RANDOM.uniform(0, 2, 240), code, True) for code in (-99.9, 998, -97, 777, 999999, -32768)),
        (RANDOM.normal(0, 9, 240), -9, False),
        (np.linspace(-470, -330, 240), -9, True),
        (np.linspace(1300, 1800, 240), 99, True),
        (RANDOM.uniform(18, 90, 240), 99, False),
        (RANDOM.integers(0, 3, 240), -1, False),
    ],
)
def test_a_code_is_named_only_far_from_the_other_values(values, code, is_named):
    frame = TABLE.assign(y=np.where(np.arange(240) % 50 == 7, code, values))
    if is_named:
        assert f"row 8: column 'y' holds {code}, far outside" in refusal(from_frame, frame)
    else:
        assert (from_frame(frame).features == code).sum() == 5
    assert np.isnan(from_frame(frame, missing=code).features).sum() == 5


def test_the_advised_code_spares_other_columns():
    frame = TABLE.assign(condition=np.where(PERSON == 0, 9, IS_CASE), n_pauses=np.arange(240) % 11)
    assert "data.missing=condition:9;" in refusal(from_frame, frame)
    corpus = from_frame(frame, missing="Condition:9")
    assert len(corpus.subjects.ids) == 39 and not np.isnan(corpus.features).any()


def test_a_scale_of_each_recording_and_many_facts_of_each_subject_are_no_features():
    random, take = np.random.default_rng(1), np.arange(240) // 2
    scale, rate = random.integers(0, 28, 120)[take], random.normal(size=120)[take]
    frame = TABLE.assign(recording=take, isi=scale, n_pauses=scale[::-1], rate=rate)
    assert from_frame(frame).feature_names == (*MEASURES, "n_pauses", "rate")
    facts = {name: random.normal(size=40)[PERSON] for name in ("income", "fvc", "hearing", "schooling")}
    assert from_frame(TABLE.assign(**facts)).feature_names == MEASURES


@pytest.mark.parametrize(
    ("name", "controls", "is_subtype"),
    [
        *(("onset_site", "none", True), ("aphasia_type", "NotAphasic", True), ("form", "healthy", True)),
        *(("source", "HC", False), ("diagnosis_site", "C", False), ("scanner", "C", False)),
    ],
)
def test_a_subtype_is_told_from_a_site_that_nests_in_the_class(name, controls, is_subtype):
    cells = np.where(IS_CASE, np.where(PERSON < 20, "A", "B"), controls)
    cells[7] = "B"  # one visit elsewhere
    corpus = from_frame(TABLE.assign(**{name: cells}))
    (covariate,) = covariates_of(corpus)
    assert covariate.left_out == "a subtype of one class" * is_subtype
    assert is_nested(covariate, corpus.subjects.class_numbers)


def test_codes_in_the_second_table_and_classes_of_minus_one(tmp_path):
    people = pd.DataFrame(
        {"subject": TABLE.subject[::6], "label": 2 * IS_CASE[::6] - 1, "age": [-99, *range(30, 69)]}
    )
    people.to_csv(path := tmp_path / "people.csv", index=False)
    frame = TABLE.drop(columns="condition")
    assert "people.csv line 2: column 'age' holds -99" in refusal(from_frame, frame, subjects=path)
    corpus = from_frame(frame, subjects=path, missing="-99.0")
    assert corpus.subjects.classes == ("-1", "1") and corpus.subjects.covariates["age"][:2] == ("", "30")


@pytest.mark.parametrize(
    "cell", ["", "NA", ".", "-", "#DIV/0!", "#WERT!", "#NV", "--undefined--", "None", "-nan"]
)
def test_missing_cells(cell):
    frame = TABLE.astype({"hnr": object})
    frame.loc[[0, 9], "hnr"] = cell
    assert np.isnan(from_frame(frame).features).sum(0).tolist() == [0, 0, 2]


def test_a_forms_first_row_gives_class_and_covariates_and_no_features():
    first = TABLE[::6][["subject", "condition"]].assign(burden=RANDOM.normal(size=40).round(2))
    without_voice = pd.DataFrame({"subject": ["P99"], "condition": ["case"]})
    frame = pd.concat([first, without_voice, TABLE.drop(columns="condition")])
    corpus, clean = from_frame(frame.rename(columns={"subject": "record_id"})), from_frame(TABLE)
    np.testing.assert_array_equal(corpus.features, clean.features)
    assert corpus.subjects.labels == clean.subjects.labels
    assert list(map(float, corpus.subjects.covariates["burden"])) == list(first.burden)
    assert "Left out, with no features: P99." in map(str, corpus.notes)


@pytest.mark.parametrize(
    "other",
    [
        "P7",
        "p007",
        "P-07",
        "P_07 ",
        "sp1.1-P07",
        "rev1-P07",
        "P07-noise",
        "P07_aug",
        "#P07",
        "P\u201307",
        "Ṕ07",
    ],
)
def test_one_person_under_two_spellings(other):
    frame = TABLE.copy()
    frame.loc[42, "subject"] = other
    assert "'P07' at the DataFrame row 44" in refusal(from_frame, frame)


def test_ids_that_are_not_alike():
    ids = ["1-11", "11-1", "111", "1.1", "1.10", "10", "1", "A+", "A", "が", "か"]
    frame = TABLE[:66].assign(subject=np.repeat(ids, 6))
    assert len(from_frame(frame).subjects.ids) == len(ids)


def test_an_outcome_that_varies_is_not_taken_for_two_people():
    frame = TABLE.copy()
    frame.loc[[0, 1, 12], "condition"] = "case"
    message = refusal(from_frame, frame)
    assert "varies within a person" in message and "ids_per_class" not in message
    notes = [note.public for note in from_frame(frame, ids_per_class=True).notes]
    assert any(note.startswith("Split 2 of 40 IDs into 4 subjects") and "P00" not in note for note in notes)


def test_turns_of_an_interviewer():
    frame = TABLE.assign(role=["interviewer", "patient"] * 120)
    assert "has turns of both 'interviewer' and 'patient'" in refusal(from_frame, frame)
    assert len(from_frame(frame[1::2]).features) == 120


def test_arff_under_any_name_with_a_long_header(tmp_path):
    wide = TABLE.join(pd.DataFrame(RANDOM.normal(size=(240, 150)).round(3)).add_prefix("x "))
    quoted = wide.assign(subject="'" + wide.subject + "'").to_csv(header=False, index=False, na_rep="?")
    attributes = "".join(f"@ATTRIBUTE '{name}' numeric\n" for name in wide)
    (path := tmp_path / "smile.csv").write_text(f"% voices\n@relation smile\n{attributes}\n@data\n\n{quoted}")
    corpus, clean = read(path), from_frame(wide)
    np.testing.assert_array_equal(corpus.features, clean.features)
    assert (corpus.subjects, corpus.feature_names) == (clean.subjects, clean.feature_names)
    assert min(corpus.recording_names) == "line 161"
