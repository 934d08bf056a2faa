"""Guessing from a column's name what it holds."""

import re
from enum import StrEnum


class NotAFeature(StrEnum):
    """Why a column of a feature table is not used as a feature."""

    ROW_NUMBER = "a row number or ID"
    TIME = "a time"
    VISIT = "a visit or its time"
    SCALE = "a clinical scale"
    BOOKKEEPING = "bookkeeping"
    COVARIATE = "a covariate"
    IGNORED = "in data.ignore"
    SEVERITY = "data.severity"
    TEXT = "text"
    EMPTY = "empty"
    MOSTLY_EMPTY = "mostly empty"
    PER_SUBJECT = "one value per subject"
    PER_VISIT = "one value per visit"
    PER_RECORDING = "one value per recording"


# The paper's 38 features are the mean and the deviation of these over a second.
DESCRIPTORS = (*(f"MFCC{n}" for n in range(13)), "Energy", "ZCR", "Centroid", "Rolloff", "Flatness", "Pitch")
PAPER_FEATURES = tuple(f"{statistic} {name}" for statistic in ("Mean", "Std") for name in DESCRIPTORS)
CLINICAL_MEASURES = (
    "F0, median (Hz)",
    "F0, range (semitones)",
    "F0, deviation (semitones)",
    "Jitter, local (%)",
    "Shimmer, local (%)",
    "HNR (dB)",
    "CPPS (dB)",
    "F1, median (Hz)",
    "F2, median (Hz)",
    "F3, median (Hz)",
    "Speech rate (syllables/s)",
    "Articulation rate (syllables/s)",
    "Pause rate (per minute)",
    "Pause length, mean (s)",
    "Pause share (%)",
)
# How the dimensions of pretrained encoders are named. One of them alone means nothing to a reader.
ENCODER_PREFIXES = ("wav2vec2 ", "whisper ")
MOST_VARYING_LEVELS = 100  # values of a column that varies within subjects, such as their tasks
PEOPLE = ("subject", "speaker", "user", "participant", "patient", "spk", "subj")
LABEL = ({"condition", "label", "vvg/novvg"}, {"class", "diagnosis", "status", "group", "target"})


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(words.split())})\b".replace("_", " ?"))


_SCALES = _any_word(
    r"\w*(updrs|severity|alsfrs|mmse|moca|madrs|panss|ybocs)\w* hoehn yahr h_y h_and_y als_frs egsr? "
    r"(cdr(_sb)?|phq|bdi(ii)?|bai|ham_[ad]|hdrs|hrsd|qids|ymrs|gad|pcl[cms]?|caps|bprs|dass|stai|hads|ces_d"
    r"|epds|gds|vhi|grbas|cape_v|edss|ados|nihss|uhdrs|sara|wab|pdq|fog_q|ledd|npi|sdmt|ace_(r|iii)|psqi|ess"
    r"|cgi|gaf|sans|saps|c?y_bocs|rbans|ravlt|faq|ecas|nmss|scopa|icars|msfc|ssi|ctq|pss|lsas|asrs|v_rqol)"
    r"(total|tot|sum|sr|global)? adas\w* hamilton beck ^symptoms? ^(depression|anxiety)(?!_words) "
    r"ptsd stage staging scl whoqol eq_d nyha barthel bnt "
    r"(dysarthria|impairment|disability)_level ^motor$ ^total$"
)
_RATINGS = _any_word(r"\w*scores? rating grade questionnaire")
_SPEECH = _any_word(
    r"jitter shimmer pitch mfcc hnr nhr cpps? formants? spectral energy loudness intensity phonation voicing "
    r"pauses? speaking articulation syllables? phones? phonemes? words? vowels? gop asr lm z(score)? pca? "
    r"factor ^f vocal glottal ddk avqi csid dsi nasalance semantic lexical sentiment arousal valence flesch "
    r"acquisition coherence similarity readability"
)
_VISITS = _any_word(
    r"visit\w* viscode sessions? follow_up time_point (study_)?(days?|weeks?|months?|years?) yrs? dob since "
    r"(exam|test|birth|rec|recording|scan|study|session|user)?dates? elapsed ^t$ ^wave$ ^redcap_event "
    r"(test|study|exam|assessment|clock|recording|disease|illness|fu|baseline)_time "
    r"(disease|illness)_dur\w* duration_of_(disease|illness) time_(from|after|baseline|to_diagnosis|in_study)"
)
_BOOKKEEPING = _any_word(
    r"^redcap complete$ ids?$ ^fileid$ uuid version$ rater examiner ^is_(train|test) "
    r"^(cv_)?(repeat|repetition|attempt|batch|fold|split|order|task|row)(_(no|nr|num|number|code|type))?$ "
    r"sampl(e|ing)_(rate|frequency) bit_(rate|depth) file_size channels$"
)
# Sites and equipment may differ between the classes without being an effect of the condition.
_PLACES = _any_word(
    r"sites? ^cent(re|er)(_(id|code|no|nr|num|number|name))?$ (study|recording)_cent(re|er) hospital clinic "
    r"ward ^location$ (study|recording)_location city country cohort "
    r"^(data_)?source$ dataset corpus institution ^lab$ ^recorded_(at|by|in)$ operator "
    "devices? mic(rophone)? recorder equipment room"
)
_TRAITS = _any_word("age(years|yrs)? edad sex gender birthyear yob")
_PERSONAL = _any_word(
    "education bmi ^(body_)?(height|weight)(_(cm|m|kg))?$ smok(er|ing) medications? dose dosage levodopa "
    "^dx$ ^(diagnosis|label|class|group)_code$"
)
_SUBTYPES = _any_word(
    r"sub_(type|group|class) phenotype variant diagnos\w+ dx pathology disorder a?etiology onset lesion "
    r"(aphasia|dysarthria|dysphonia|apraxia|tremor|dementia|stroke|disease|illness)_(type|form|kind)"
)
_WHOLE_NAMES = {
    NotAFeature.ROW_NUMBER: r"unnamed|index(level)?|idx|#|no|nr|id|rid|ptid|pid|mrn|rownames?"
    r"|(row|frame|segment|utterance|take|trial|record|recording|sample)(id|no|nr|num|number|idx|index)"
    r"|row|frame|segment|utterance|take|trial"
    rf"|({'|'.join(PEOPLE)})(id|#|no|nr|num|number|idx|index|code)?",
    NotAFeature.TIME: r".*timestamp.*|(frame|start|begin|end|stop)?time|datetime|seconds?|start|begin|end",
    NotAFeature.COVARIATE: "|".join(set().union(*LABEL)),
}


def words(name: str) -> str:
    """Split a column's `name` into lower-case words without digits: `totalUPDRS_3` gives "total updrs"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.casefold()))


def is_scale(name: str) -> bool:
    """Return whether `name` suggests a clinical scale or a rating, such as UPDRS or PHQ-9."""
    spaced_name = words(name)
    whole = words(name.casefold())  # MoCA is one word
    return bool(
        _SCALES.search(spaced_name)
        or _SCALES.search(whole)
        or (_RATINGS.search(spaced_name) and not _SPEECH.search(spaced_name))
    )


def is_speech(name: str) -> bool:
    """Return whether `name` suggests a measure of speech, such as jitter or F0."""
    return bool(_SPEECH.search(words(name))) or "f0" in name.casefold()


def is_site_or_device(name: str) -> bool:
    """Return whether `name` suggests a site or equipment, whose values are categories even if numeric."""
    return bool(_PLACES.search(words(name)))


def is_usual_confound(name: str) -> bool:
    """Return whether `name` suggests a usual confound: a site, equipment, age, sex or a year."""
    return is_site_or_device(name) or bool(_TRAITS.search(words(name)) or re.search(r"\byear\b", words(name)))


def is_date(name: str) -> bool:
    """Return whether `name` suggests a date, which may be written as a number."""
    return bool(re.search(r"\b\w*dates?\b", words(name))) and why_not_a_feature(name) is NotAFeature.VISIT


def is_subtype(name: str) -> bool:
    """Return whether `name` suggests a detail of the diagnosis, such as the type of dysarthria."""
    return bool(_SUBTYPES.search(words(name)))


def why_not_a_feature(name: str) -> NotAFeature | None:
    """Return why a column with this `name` is not a feature, or None if it may be one."""
    spaced_name, joined = words(name), re.sub(r"[\s._]+", "", name.casefold())
    joined = re.sub(r"^(unnamed|indexlevel):?\d+$", r"\1", joined)
    if why := next((why for why, names in _WHOLE_NAMES.items() if re.fullmatch(names, joined)), None):
        return why
    if is_scale(name):
        return NotAFeature.SCALE
    if not is_speech(name) and (
        _TRAITS.search(spaced_name) or _PERSONAL.search(spaced_name) or is_site_or_device(name)
    ):
        return NotAFeature.COVARIATE
    if not is_speech(name) and _VISITS.search(spaced_name) and not re.fullmatch(r"t\W?\d+", joined):
        return NotAFeature.VISIT
    is_tick_box = re.search(r"___\w+$", name)  # as REDCap names them
    return NotAFeature.BOOKKEEPING if is_tick_box or _BOOKKEEPING.search(spaced_name) else None
