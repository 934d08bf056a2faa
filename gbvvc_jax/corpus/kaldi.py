"""Reading a Kaldi data directory into a `Sheet`."""

from collections import Counter
from pathlib import Path

from gbvvc_jax.corpus.formats import read_text
from gbvvc_jax.corpus.manifest import CHANNEL
from gbvvc_jax.corpus.sheet import Sheet
from gbvvc_jax.errors import refuse
from gbvvc_jax.fields.data import DataSettings

_SIDES = {"A": "0", "B": "1", "1": "0", "2": "1"}  # of a telephone call, as channels


def list_kaldi(folder: Path, data: DataSettings, labelled: bool) -> Sheet:
    """List the utterances of a Kaldi data directory.

    Args:
        folder: The directory, which holds at least `wav.scp` and `utt2spk`.
        data: The `data.*` settings.
        labelled: Whether the data is for training, which needs true speaker IDs in `utt2spk`.

    Returns:
        A row for each utterance, with a column for each `spk2NAME` and `utt2NAME` file, and for `text`.
    """
    problems: list[str] = []

    def pairs(name: str) -> dict[str, tuple[str, str]]:
        """Map the first word of each line in the file `name` to the rest of the line, and where it is."""
        found: dict[str, tuple[str, str]] = {}
        for number, line in enumerate(read_text(folder / name, data).split("\n"), 1):
            first, rest = [*line.strip().split(maxsplit=1), "", ""][:2]
            if first and found.setdefault(first, (rest, f"{name} line {number}"))[0] != rest:
                problems.append(f"{name} line {number}: {first!r} is also at {found[first][1]}")
        return found

    audio, speakers = pairs("wav.scp"), pairs("utt2spk")
    commands = {name for name, (path, _) in audio.items() if path.endswith("|") or path.startswith("|")}
    problems += [
        f"{audio[name][1]}: a command, which is never run: convert the audio and list the file"
        for name in sorted(commands)
    ]
    whole = {name: (f"{name} 0 -1", origin) for name, (_, origin) in audio.items()}
    segments = pairs("segments") if (folder / "segments").exists() else whole
    problems += [f"{at}: {name!r} has no audio" for name, (_, at) in speakers.items() if name not in segments]
    own = [origin for utterance, (speaker, origin) in speakers.items() if utterance in speaker]
    if labelled and 2 * len(own) > len(speakers) and not (data.one_recording_each or data.subject_pattern):
        problems.append(
            f"{own[0]}: utterances are their own speakers, Kaldi's convention for unknown speakers, so "
            f"one person would be both trained and tested on. Name the people in utt2spk or, if each truly "
            f"has one recording, set data.one_recording_each=true"
        )
    # If wav.scp lists a file twice, reco2file_and_channel tells the two sides of the call apart. A file
    # that is listed once holds only its own side already.
    listings = Counter(path for path, _ in audio.values())
    sides = pairs("reco2file_and_channel") if (folder / "reco2file_and_channel").is_file() else {}
    channels = {
        name: _SIDES.get(side := rest.rpartition(" ")[2].upper(), side)
        for name, (rest, _) in sides.items()
        if name in audio and listings[audio[name][0]] > 1
    }
    extras = {
        path.name: pairs(path.name)
        for path in sorted([*folder.glob("spk2*"), *folder.glob("utt2*")])
        if not path.suffix and path.name not in ("spk2utt", "utt2spk")
    }
    if (folder / "text").is_file():
        extras["utt2text"] = pairs("text")
    rows, origins = [], []
    for utterance, (segment, origin) in segments.items():
        source, start, end = [*segment.split(), "?!", "?!", "?!"][:3]
        channel = " ".join(segment.split()[3:]) or channels.get(source, "")
        if source not in audio or utterance not in speakers:
            problems.append(
                f"{origin}: {utterance!r} has no line in {'utt2spk' if source in audio else 'wav.scp'}"
            )
        elif source not in commands:
            speaker = speakers[utterance][0]
            row = {
                "path": audio[source][0],
                "subject": speaker,
                "start": start,
                "end": "" if end == "-1" else end,
                CHANNEL: "" if channel == "-1" else channel,
            }
            for name, values in extras.items():
                row.setdefault(name[4:], values.get(speaker if name[0] == "s" else utterance, ("",))[0])
            rows.append(row)
            origins.append(origin)
    if not rows:
        refuse(problems or [f"{folder} lists no utterance"])
    sheet = Sheet.of(folder.name, {name: [row[name] for row in rows] for name in rows[0]}, origins)
    sheet.problems += problems
    return sheet
