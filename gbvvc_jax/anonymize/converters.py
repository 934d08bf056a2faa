"""The two ways to change a piece of speech: voice conversion, and the McAdams baseline.

Both have the same methods, and an `identity`: the settings and digests that determine the output.
"""

import hashlib
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from gbvvc_jax.anonymize import decoder, mcadams, melody, vocoder, voice, voice_frames
from gbvvc_jax.anonymize.key import digest
from gbvvc_jax.anonymize.selection import Pool, Target
from gbvvc_jax.audio.copies import Marked, find_copies
from gbvvc_jax.audio.inventory import location
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.anonymization import CONVERSION, AnonymizeSettings
from gbvvc_jax.pretrained.hub import import_optional, model_file
from gbvvc_jax.pretrained.wav2vec2 import load_recognizer

# Raise it with any change to the sound: outputs are then not resumed, and voices are trained again.
REVISION = 1


class McAdams:
    """The baseline converter, which moves the formants. It needs no model and no target voice."""

    def __init__(self) -> None:
        self.identity: dict[str, Any] = {"anonymize.method": "mcadams", "release": REVISION}

    def check_apart_from(self, corpus: Sequence[Marked]) -> None:
        """Do nothing, since there is no target voice that could be in the `corpus`."""

    def prepare(self) -> None:
        """Do nothing, since there is no model to load."""

    def choose(self, _: Callable[[], Samples], random: np.random.Generator) -> Target:
        """Draw a recording's McAdams coefficient from `random`, and return it as the recording's target."""
        alpha = random.uniform(*mcadams.ALPHAS)
        return Target(f"alpha {int(10 * alpha) / 10} to {int(10 * alpha + 1) / 10}", (alpha,))

    def __call__(self, samples: Samples, target: Target, _: np.random.Generator) -> Samples:
        """Return `samples` with their formants moved by the `target`'s coefficient."""
        return mcadams.mcadams(samples, *target.vector)


class VoiceConverter:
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
        with model_file(self._settings.model, "model.safetensors").open("rb") as file:
            model = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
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

    def check_apart_from(self, corpus: Sequence[Marked]) -> None:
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

    def __call__(self, samples: Samples, target: Target, random: np.random.Generator) -> Samples:
        """Convert one piece of speech.

        Args:
            samples: Audio at 16 kHz, whose length is a multiple of 20 ms.
            target: The voice that `choose` gave.
            random: The source of this piece's noise and random changes.

        Returns:
            The converted audio, of the same length.
        """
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


Converter = McAdams | VoiceConverter


def open_converter(settings: AnonymizeSettings, target: Path | None) -> Converter:
    """Return the converter that `settings` choose, with the audio at `target` as its voice if it needs one.

    A setting that would have no effect is refused, so that it cannot seem to protect anybody.
    """
    for name, needs in CONVERSION.items():
        if getattr(settings, name) != getattr(AnonymizeSettings(), name):
            for other, value in {"method": "convert", **needs}.items():
                if getattr(settings, other) != value:
                    raise InputError(f"anonymize.{name} applies only with anonymize.{other}={value}")
    if settings.method == "mcadams":
        return McAdams()
    if not target:
        raise InputError("give --target=PATH: a minute or more of the voice that everybody will get")
    return VoiceConverter(settings, target)
