"""Settings for reading the user's data, making features, and the synthetic cohort."""

import re
from dataclasses import dataclass

from gbvvc_jax.fields.rules import DEPTHS, PATTERN, SEED, a_file_in, between, one_of, parts, setting, several

WAV2VEC2, WHISPER = "facebook/wav2vec2-base-960h", "openai/whisper-base"
VOICES = "rhasspy/piper-voices"
# Any other `owner/name` may be a mistyped folder, whose name must stay on this machine.
PUBLIC_MODELS = re.compile(
    r"facebook/wav2vec2-base(-100h|-960h)?"
    r"|openai/whisper-((tiny|base|small|medium)(\.en)?|large(-v2|-v3|-v3-turbo)?)"
    rf"|{VOICES}"
)


@dataclass(frozen=True)
class DataSettings:
    """`data.*`: where the data is, and how its columns are read."""

    path: str = setting("", "manifest, feature table, folder or feature store; empty: the synthetic cohort")
    root: str = setting("", "folder in which a manifest's relative paths start; empty: the manifest's own")
    skip_unreadable: bool = setting(False, "list missing and damaged audio files, and go on without them")
    missing: str = setting(
        "", "comma-separated codes for not recorded, such as -99,group:9; none: they are real values"
    )
    one_recording_each: bool = setting(False, "each utterance of a Kaldi directory is another person's")
    subject: str = setting("", "column of subject IDs, unless it has a usual name")
    subject_pattern: str = setting(
        "", "regular expression whose group takes the ID out of that column", PATTERN
    )
    label: str = setting("", "column of classes, unless it has a usual name")
    positive: str = setting("", "the class that has the condition")
    severity: str = setting("", "column of a severity score, one number per subject")
    adjust: str = setting(
        "",
        "comma-separated covariates to rule out, or none; empty: those like age, sex, site, device and date",
    )
    ignore: str = setting("", "comma-separated columns that are not features")
    allow: str = setting("", "comma-separated columns that are features, though a check doubts it")
    recording: str = setting("", "a feature table's column of recordings, unless it has a usual name")
    subjects: str = setting("", "second table of labels and covariates, one line per subject")
    ids_per_class: bool = setting(False, "one ID in two classes names two people")
    sheet: str = setting("", "the sheet to read, if a workbook has several tables")
    subjects_sheet: str = setting("", "the same for data.subjects")
    encoding: str = setting("utf-8", "encoding of text tables, such as cp1252 or utf-16")
    decimal: str = setting("auto", "decimal mark of text tables", one_of("auto", "point", "comma"))


_SETS = several(a_file_in("features.sets"))


@dataclass(frozen=True)
class FeatureSettings:
    """`features.*`: how audio becomes rows of features."""

    store: str = setting("", "folder of the feature store, to share it among runs; empty: in the workdir")
    set: str = setting("paper", f"what describes the audio: {_SETS.expected}", _SETS)
    rows: str = setting(
        "seconds",
        "a row for each whole second, or for each recording and each window of one that is over 10 s",
        one_of("seconds", "windows"),
    )
    wav2vec2: str = setting(WAV2VEC2, "the model of the set wav2vec2: a folder, or hf:NAME on the hub")
    wav2vec2_layers: str = setting("6", "comma-separated layers of it whose states are taken", DEPTHS)
    whisper: str = setting(WHISPER, "the model of the set whisper: a folder, or hf:NAME on the hub")
    whisper_layers: str = setting("2", "comma-separated layers of it whose states are taken", DEPTHS)
    drop_silence: bool = setting(False, "drop rows whose mean level is 26 dB below the speech")
    drop_digital_silence: bool = setting(False, "drop constant stretches of half a second or more")

    @property
    def sets(self) -> list[str]:
        """The names of the feature sets that are joined."""
        return parts(self.set)


@dataclass(frozen=True)
class CohortSettings:
    """`cohort.*`: the synthetic voices that stand in where no data is given."""

    subjects: int = setting(78, "synthetic voices, half with the condition", between(4, 2000))
    recordings: int = setting(12, "recordings of each voice", between(1, 1000))
    seconds: int = setting(39, "mean length of a recording", between(1, 3600))
    effect: float = setting(1.0, "size of the planted condition effect; 0 plants none", between(0, 10))
    seed: int = setting(0, "seed of the voices", SEED)
