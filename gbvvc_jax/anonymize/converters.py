"""Choosing a converter, and the two that change the sound itself: voice conversion and the McAdams baseline.

All have the same methods, and an `identity`: the settings and digests that determine the output.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from gbvvc_jax.anonymize import decoder, mcadams, melody, vocoder, voice, voice_frames
from gbvvc_jax.anonymize.key import digest
from gbvvc_jax.anonymize.pieces import Piece
from gbvvc_jax.anonymize.retelling import Retelling
from gbvvc_jax.anonymize.selection import Pool, Target
from gbvvc_jax.audio.copies import Marked, find_copies
from gbvvc_jax.audio.inventory import location
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.anonymization import CONVERSION, RETELLING, AnonymizeSettings
from gbvvc_jax.pretrained.hub import import_optional
from gbvvc_jax.pretrained.wav2vec2 import load_recognizer
from gbvvc_jax.pretrained.weights import file_digest
from gbvvc_jax.support.terminal import say

# Raise it with any change to the sound: outputs are then not resumed, and voices are trained again.
REVISION = 1


class _OfSound:
    """A converter that takes one piece at a time, and no transcript."""

    batch = 1

    def texts(self, _: Recording) -> Iterator[None]:
        return repeat(None)


class McAdams(_OfSound):
    """The baseline converter, which moves the formants. It needs no model and no target voice."""

    def __init__(self) -> None:
        self.identity: dict[str, Any] = {"anonymize.method": "mcadams", "release": REVISION}

    def check(self, corpus: Sequence[Marked]) -> None:
        """Do nothing, since there is no target voice that could be in the `corpus`."""

    def prepare(self) -> None:
        """Do nothing, since there is no model to load."""

    def choose(self, _: Callable[[], Samples], random: np.random.Generator) -> Target:
        """Draw a recording's McAdams coefficient from `random`, and return it as the recording's target."""
        alpha = random.uniform(*mcadams.ALPHAS)
        return Target(f"alpha {int(10 * alpha) / 10} to {int(10 * alpha + 1) / 10}", (alpha,))

    def __call__(self, some: Sequence[Piece]) -> list[Samples]:
        """Return each piece with its formants moved by its target's coefficient."""
        return [mcadams.mcadams(each.samples, *each.target.vector) for each in some]


class VoiceConverter(_OfSound):
    """The converter that resynthesizes speech in the voice of the file or folder `target`."""

    def __init__(self, settings: AnonymizeSettings, target: Path) -> None:
        self._settings = settings
        import_optional("pyworld")
        self._target = voice.open_target(target)
        if self._settings.selection != "constant" and len(self._target.manifest.subjects.ids) < 2:
            raise InputError(
                f"anonymize.selection={self._settings.selection} needs a pool: give --target a folder "
                "with a folder for each voice"
            )
        model = file_digest(self._settings.model)
        self._recipe = {name: getattr(self._settings, name) for name in ("bottleneck", "codes", "epsilon")}
        self._recipe |= {"model": model, "release": REVISION}
        owners = [recording.subject for recording in self._target.manifest.recordings]
        self.identity = {
            **{f"anonymize.{name}": getattr(self._settings, name) for name in ("method", *CONVERSION)},
            **{
                "anonymize.model": model,
                "target": digest([owners, self._target.digests]),
                "release": REVISION,
            },
        }
        self._arrays: decoder.Arrays = {}

    def check(self, corpus: Sequence[Marked]) -> None:
        """Refuse a target whose audio is also in the `corpus`, as the same file or as a copy."""
        target, listed = self._target.marked, {each.recording.path.resolve(): each for each in corpus}
        same = ((own, listed.get(own.recording.path.resolve())) for own in target)
        both = [*target, *corpus]
        copies = ((both[a], both[b]) for a, b in find_copies(both, [0] * len(target) + [1] * len(corpus)))
        for own, other in chain(same, copies):
            if other:
                raise InputError(
                    f"--target: {own.recording.path} is in the corpus ({location(other.recording)}), "
                    "and the target's voice is published"
                )

    def prepare(self) -> None:
        """Load the model, and load or train the decoder."""
        if not self._arrays:
            self._recognizer = load_recognizer(self._settings.model)
            if (self._recognizer.width, self._recognizer.depth) != (768, 12):
                raise InputError(f"the model {self._settings.model} is not of the wav2vec2-base architecture")
            self._arrays = voice.load_or_train(self._target, self._recognizer, self._recipe)
            self._pool = Pool(self._target.manifest.subjects.ids, self._arrays["vectors"])

    def choose(self, first_piece: Callable[[], Samples], random: np.random.Generator) -> Target:
        """Choose the target voice of one recording.

        Args:
            first_piece: Reads the start of the recording. It is called only if the choice depends on the
                source's voice.
            random: The source of this recording's random choices.

        Returns:
            A voice from the pool, or one made from several.
        """

        def source() -> vocoder.Floats:
            f0 = vocoder.pitch(samples := first_piece())
            return voice_frames.voice_vector(f0, vocoder.analyse(samples, f0))

        return self._pool.choose(self._settings.selection, source, random)

    def __call__(self, some: Sequence[Piece]) -> list[Samples]:
        """Return each piece in its target's voice, at the same length."""
        return [self._converted(each.samples, each.target, each.random) for each in some]

    def _converted(self, samples: Samples, target: Target, random: np.random.Generator) -> Samples:
        if not np.ptp(samples):
            return np.zeros_like(samples)
        samples = (samples - samples.mean()) / np.ptp(samples)
        wanted = voice_frames.split_vector(np.array(target.vector))
        decoded = decoder.decode(
            self._arrays, decoder.content_of(self._recognizer, samples), self._recipe, random
        )
        f0 = vocoder.pitch(samples)[: len(decoded)]
        f0 = melody.transform(f0, wanted.pitch, wanted.pitch_spread, self._settings, random)
        return vocoder.synthesize(
            *voice_frames.apply_voice(decoded, f0, wanted, self._settings.scatter, random)
        )


Converter = McAdams | VoiceConverter | Retelling


def open_converter(settings: AnonymizeSettings, target: Path | None, manifest: Manifest) -> Converter:
    """Return the converter that `settings` choose for a corpus. `target` is the audio of a voice, if any.

    A setting that would have no effect is refused, so that it cannot seem to protect anybody.
    """
    usual, is_mcadams = AnonymizeSettings(), settings.method == "mcadams"
    level = settings.level or ("melody" if target else "timing")
    needed: dict[str, dict[str, tuple[str, ...]]] = {
        "level": {},
        **{name: {"level": ("words", "timing")} for name in RETELLING},
        **{
            name: {"level": ("melody",), **{other: (value,) for other, value in needs.items()}}
            for name, needs in CONVERSION.items()
        },
    }
    for name, needs in needed.items():
        if getattr(settings, name) != getattr(usual, name):
            for other, values in {"method": ("convert",), **needs}.items():
                if (level if other == "level" else getattr(settings, other)) not in values:
                    raise InputError(
                        f"anonymize.{name} applies only with anonymize.{other}={' or '.join(values)}"
                    )
    if is_mcadams:
        return McAdams()
    if level != "melody":
        if target:
            raise InputError(f"anonymize.level={level} takes no --target: anonymize.voice names its voice")
        return Retelling(replace(settings, level=level), manifest)
    if not target:
        raise InputError("give --target=PATH: a minute or more of the voice that everybody will get")
    if not settings.level:
        say("--target chooses anonymize.level=melody, which hides the speaker less than a run without it.")
    return VoiceConverter(settings, target)
