"""`gbvvc anonymize`: the recordings in another voice, under aliases."""

from collections.abc import Sequence
from pathlib import Path

from gbvvc_jax.anonymize import folder
from gbvvc_jax.anonymize.bands import banded
from gbvvc_jax.anonymize.converters import open_converter
from gbvvc_jax.anonymize.corpus import convert, plan, usable
from gbvvc_jax.anonymize.key import key_path, new_secret, read_key
from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.load import open_recordings
from gbvvc_jax.config import RECOMMENDED, Changes, Config, load_settings
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.support import files, runtime
from gbvvc_jax.support.terminal import say
from gbvvc_jax.support.text import listed


def main(request: Request) -> int:
    """Write the anonymized corpus to `--output`, and its private key beside that."""
    flags = request.flags
    if not (output := flags.get("output")):
        raise InputError("give --output=DIR")
    key = _anonymize(request.settings, output, flags.get("target"), flags.get("keep", ""))
    say(f"Wrote {output}. Never share {key}: it leads back to the originals.")
    say("It is not anonymous: words, accent and timing still identify people. See `gbvvc assess`.")
    return 0


def anonymize_corpus(
    data: str | Path,
    output: str | Path,
    target: str | Path | None = None,
    keep: Sequence[str] = (),
    config: Config = RECOMMENDED,
    changes: Changes = None,
) -> Path:
    """Say a corpus again in another voice, under aliases. A call that was stopped goes on when repeated.

    Args:
        data: A manifest, a folder or an audio file.
        output: The folder that gets the audio and a `manifest.csv`.
        target: For the level `melody`, a minute or more of the voice that everybody gets: a file or a folder.
        keep: Columns of the manifest to publish too, in bands if they would single people out.
        config: As for `load_config`.
        changes: Settings by dotted name, such as `{"anonymize.f0": "quantize"}`.

    Returns:
        The path of the private key, which leads back to the originals.
    """
    return _anonymize(load_settings(config, {**(changes or {}), "data.path": data}), output, target, keep)


def _anonymize(
    settings: Settings, output: str | Path, target: str | Path | None, keep: Sequence[str]
) -> Path:
    output, voice = Path(output).expanduser().resolve(), Path(target).expanduser() if target else None
    own, manifest = settings.anonymize, open_recordings(settings)
    path = key_path(output, own.key)
    keep = keep.split(",") if isinstance(keep, str) else keep
    folder.check_classes(manifest, keep)
    banded(manifest, folder.kept_columns(manifest, keep), own.smallest_group)  # a refusal need not wait
    given = [Path(each).expanduser() for each in (settings.data.path, voice, settings.data.subjects) if each]
    folder.check_places(output, path, {*given, *(recording.path for recording in manifest.recordings)})
    converter, clear = open_converter(own, voice, manifest), usable(manifest)
    # Only those who have usable audio are published, so only they hide the others.
    kept = banded(clear.manifest, folder.kept_columns(clear.manifest, keep), own.smallest_group)
    made_from = {"audio": clear.digest, "anonymize.seed": own.seed, **converter.identity}
    runtime.start(settings.runtime.cpu_devices)
    if not path.exists():  # or else this audio has passed already, or is refused below
        converter.check(clear.marked)
    with folder.lock_key(path):
        key = read_key(path) if path.exists() else None
        if key and (changed := [name for name in made_from if key.made_from.get(name) != made_from[name]]):
            raise InputError(
                f"{path} is the key of an output with another {listed(changed)}: choose another --output"
                + " and anonymize.key" * bool(own.key)
            )
        folder.tidy(output, key)
        if not key:
            key = plan(clear.manifest, converter, new_secret(own.seed, clear.digest), made_from)
            key.write(path)
        convert(clear, converter, key, files.private_folder(output))
        labels = [manifest.subjects.labels[recording.subject] for recording in clear.manifest.recordings]
        folder.write_manifest(output, key, ({"condition": labels} if any(labels) else {}) | kept.columns)
        for note in kept.notes:
            say(note)
        if any(labels):
            say(f"The manifest shows each subject's class: {listed(sorted(set(labels)), 10)}.")
    return path
