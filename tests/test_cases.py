"""Untidy files, made from real speech. Each reads like its clean twin, or is named."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gbvvc_jax import InputError, load_corpus

FLAGS = {
    "17_opensmile/named": {"subject": "name"},
    "17_opensmile/arff": {"subject": "name"},
    "17_opensmile/unknown": {"subject": "name"},
    "17_opensmile/noname": {"subject": "name"},
    "18_redcap/checkboxes": {"label": "dx___1"},
    "21_interview/all_turns": {"subject": "Participant_ID"},
    "21_interview/as_shipped": {"subject_pattern": r"(\d+)_"},
}
# Each with its twin, and how far its rows may lie from the twin's, in deviations: the codec's error.
CLEAN = {
    **dict.fromkeys(("01_phase/exact", "01_phase/unequal_gain", "01_phase/with_hiss"), ("clean", 0.01)),
    "04_misnamed/mp3_as_wav": ("clean", 0),
    "04_misnamed/vbr_as_wav": ("clean_vbr", 0),
    "04_misnamed/webm_as_wav": ("clean", 0.05),
    "06_chained_ogg/chained": ("clean", 0.05),
    "06_chained_ogg/chained_vorbis": ("clean", 0.15),
    **{f"07_webm_gap/gap{cut}": (f"clean{cut}", 0.05) for cut in ("", "_0_to_10", "_11_to_16")},
    "08_damaged_mp3/two_files_joined": ("clean", 0.1),
    **{f"09_rate_change/changing_{form}": (f"clean_{form}", 0.1) for form in ("mp3", "aac")},
    **dict.fromkeys(
        (
            *("11_macos/littered", "13_half_silent/padded", "15_spss/age_null", "15_spss/age_blank"),
            *("15_spss/age_null_xlsx", "17_opensmile/named", "17_opensmile/arff", "18_redcap/first_row_only"),
            *("18_redcap/age_first_row_only", "18_redcap/checkboxes", "19_audformat/times"),
            *("19_audformat/long_form", "23_reordered/reversed", "24_leaks/nr", "24_leaks/nr_with_gaps"),
        ),
        ("clean", 0),
    ),
}
NAMED = {
    "02_riff_chunks/joined": r"line 2: s1\.wav is several files joined",
    **dict.fromkeys(
        ("03_wav_header/short", "03_wav_header/zero"), r"line 2: s1\.wav has a wrong header.*ffmpeg"
    ),
    **{
        f"05_truncated/{form}{cut}": rf"line 2: s1\.{form} is cut short: it states 12\.0 s and holds 4\.\d s"
        for form in ("mp3", "webm", "wav")
        for cut in ("", "_segment")
    },
    "10_lossy_copy/aac": r"s1 \(manifest\.csv line 2: s1\.wav\) and s2 \(manifest\.csv line 3: s2\.m4a\)",
    "14_short_clips/all": "no recording has a whole second",
    **{
        f"15_spss/{column}_minus_{code}": rf"line \d: column '{column}' holds -{code},.*missing=-{code};"
        for column in ("age", "jitter")
        for code in (9, 99)
    },
    "15_spss/label_minus_9": "line 2: column 'condition' holds -9",
    **{
        f"16_excel_errors/{column}_{error[1]}_{form}": f"line 2: {column} is '{error}'"
        for column, error in (("start", "#VALUE!"), ("end", "#REF!"), ("end", "#N/A"))
        for form in ("xlsx", "csv")
    },
    **{f"17_opensmile/{name}": f"line 2: '{name}' is not in people" for name in ("unknown", "noname")},
    "20_kaldi/pipes": "line 1: a command, which is never run",
    "20_kaldi/own_speaker": r"utt2spk line 1: utterances are their own speakers.*one_recording_each=true",
    "20_kaldi/speed_files": r"'s0' at .* and 'sp0\.9-s0' at .* are altered copies",
    "21_interview/all_turns": "line 3: subject '300' has turns of both 'Ellie' and 'Participant'",
    "21_interview/as_shipped": r"300_TRANSCRIPT\.csv shows turns of Ellie, Participant",
    "22_ids/zeros": "'007' at table.csv line 2 and '7' at table.csv line 4",
    "22_ids/case": "'P01' at table.csv line 6 and 'p01' at table.csv line 5",
    **{f"24_leaks/{name}": f"column '{name}' separates class 'case'" for name in ("y", "y_one_wrong")},
}


@pytest.fixture(scope="module")
def read(real_data, tmp_path_factory):
    cases = tmp_path_factory.mktemp("cases")
    subprocess.check_call(
        [sys.executable, Path(__file__).parent / "data" / "make_cases.py", real_data, cases]
    )

    def read(case, **flags):
        folder, flags = cases / case, FLAGS.get(case, {}) | flags
        if (folder / "people.csv").exists():
            flags["subjects"] = folder / "people.csv"
        source = next((path for name in ("manifest.*", "table.*") for path in folder.glob(name)), folder)
        return load_corpus(source, "fast", changes={f"data.{name}": value for name, value in flags.items()})

    return read


@pytest.mark.parametrize("case", CLEAN)
def test_it_reads_like_its_clean_twin(read, case):
    name, allowed = CLEAN[case]
    ours, twin = read(case), read(f"{case.partition('/')[0]}/{name}")
    assert (ours.subjects.ids, ours.feature_names) == (twin.subjects.ids, twin.feature_names)
    np.testing.assert_array_equal(ours.subject, twin.subject)
    assert np.mean(np.abs(ours.features - twin.features) / twin.features.std(0)) <= allowed + 1e-6
    if "age" in ours.subjects.covariates:
        missing = 4 * case.startswith("15")
        assert ours.subjects.covariates["age"] == ("",) * missing + twin.subjects.covariates["age"][missing:]


@pytest.mark.parametrize("case", NAMED)
def test_it_is_named(read, case):
    with pytest.raises(InputError, match=NAMED[case]):
        read(case)


def test_damage_is_read_past_and_reported(read):
    corpus = read("08_damaged_mp3/zeroed")
    assert corpus.recording_facts["seconds"][0] == pytest.approx(12, abs=0.05)
    assert "Dropped 0.03 s of damaged audio in 1 recording: s1.mp3 (s1)." in map(str, corpus.notes)


def test_flags_settle_what_was_named(read):
    assert np.isnan(read("15_spss/jitter_minus_9", missing="-9,-99").features).sum(0).tolist() == [3, 0, 0]
    assert (read("15_spss/jitter_minus_9", missing="none").features == -9).sum() == 3
    assert read("15_spss/age_minus_99", missing="-99").subjects.covariates["age"].count("") == 4
    labelled = read("15_spss/label_minus_9", missing="-9")
    assert (len(labelled.subjects.ids), labelled.subjects.classes) == (38, ("0", "1"))
    assert len(read("20_kaldi/own_speaker", one_recording_each=True).subjects.ids) == 8
    skipping = read("05_truncated/mp3", skip_unreadable=True)
    assert skipping.subjects.ids == ("s2", "s3", "s4")
    assert "Dropped 1 recording, unreadable: s1.mp3 (s1) is cut short." in map(str, skipping.notes)


@pytest.mark.parametrize("cell", ["null", "blank"])
def test_a_missing_cell_is_counted_and_no_number(read, cell):
    corpus = read(f"15_spss/jitter_{cell}")
    assert np.isnan(corpus.features).sum(0).tolist() == [3, 0, 0]
    assert any(note.text.startswith("Filled 3 missing cells of 360") for note in corpus.notes)
