"""Settings of `gbvvc anonymize` and `gbvvc assess`."""

from dataclasses import dataclass

from gbvvc_jax.fields.data import WAV2VEC2, WHISPER
from gbvvc_jax.fields.rules import POSITIVE, at_least, between, one_of, setting


@dataclass(frozen=True)
class AnonymizeSettings:
    """`anonymize.*`: how the voice is changed."""

    method: str = setting(
        "convert", "voice conversion, or the weak McAdams baseline", one_of("convert", "mcadams")
    )
    level: str = setting(
        "", "what is kept; empty: timing, or melody with --target", one_of("", "words", "timing", "melody")
    )
    voice: str = setting(
        "en_US-ljspeech-medium", "the Piper voice that says the words: a name, or an .onnx file"
    )
    whisper: str = setting(WHISPER, "what recognizes the words: a folder, or hf:NAME on the hub")
    transcript: str = setting("", "a column of text to say in place of what is recognized")
    mute: str = setting("", "words that are left unsaid, such as names, with commas between them")
    key: str = setting("", "the private key's file; empty: OUTPUT.key.json, beside the output folder")
    seed: str = setting("", "any text, to repeat aliases and draws; empty: they come from the system")
    smallest_group: int = setting(
        5, "people who must share each combination of kept columns; 1 turns the check off", at_least(1)
    )
    model: str = setting(WAV2VEC2, "the encoder of the level melody: a folder, or hf:NAME on the hub")
    bottleneck: str = setting(
        "residual",
        "a deep layer as it is, quantized or noisy; residual adds shallow layers' detail",
        one_of("residual", "none", "vq", "laplace"),
    )
    codes: int = setting(512, "codes of the vq bottleneck", between(2, 2048))
    epsilon: float = setting(300.0, "epsilon of the laplace bottleneck for each 20 ms", POSITIVE)
    scatter: float = setting(
        1.0, "size of the random changes to timbre, melody and timing; 0 makes none", between(0, 4)
    )
    f0: str = setting(
        "shift",
        "what else is done to F0 as it is shifted",
        one_of("shift", "quantize", "gaussian", "laplace"),
    )
    f0_bits: int = setting(4, "bits of quantized F0", between(1, 8))
    f0_noise_db: float = setting(15.0, "power of Gaussian noise on F0 in Hz", between(-20, 40))
    f0_epsilon: float = setting(4.0, "epsilon of Laplace noise on F0 for each voiced 50 ms", POSITIVE)
    selection: str = setting(
        "constant",
        "how each recording's voice is chosen from the target's folders",
        one_of("constant", "random_speaker", "random_vector", "farthest", "dense"),
    )


@dataclass(frozen=True)
class AssessSettings:
    """`assess.*`: what is measured of an anonymized corpus."""

    whisper: str = setting(
        "", "the transcriber: a folder, or hf:NAME on the hub; empty: a Whisper that did not make the words"
    )
    language: str = setting(
        "", "the corpus's language, such as de; empty: Whisper tells it from the clear audio"
    )
    transcribed: int = setting(400, "clips transcribed, about; 0 measures no word error rate", at_least(0))
    condition: bool = setting(True, "train the detector on the clear and on the anonymized audio")


RETELLING = ("voice", "whisper", "transcript", "mute")  # the settings of the levels `words` and `timing`
# The settings of the level `melody`, and the choices without which each has no effect.
CONVERSION: dict[str, dict[str, str]] = {
    **{name: {} for name in ("model", "bottleneck", "scatter", "f0", "selection")},
    "codes": {"bottleneck": "vq"},
    "epsilon": {"bottleneck": "laplace"},
    "f0_bits": {"f0": "quantize"},
    "f0_noise_db": {"f0": "gaussian"},
    "f0_epsilon": {"f0": "laplace"},
}
