"""Fields of `gbvvc anonymize` and `gbvvc assess`."""

from gbvvc_jax.fields.rules import POSITIVE, Field, at_least, between, one_of

FIELDS: dict[str, Field] = {
    "anonymize.method": Field(
        "convert", "voice conversion, or the weak McAdams baseline", one_of("convert", "mcadams")
    ),
    "anonymize.key": Field("", "the private key's file; empty: OUTPUT.key.json, beside the output folder"),
    "anonymize.seed": Field("", "any text, to repeat aliases and draws; empty: they come from the system"),
    "anonymize.model": Field(
        "facebook/wav2vec2-base-960h", "the recognizer: a folder, or hf:NAME on the hub"
    ),
    "anonymize.bottleneck": Field(
        "residual",
        "a deep layer as it is, quantized or noisy; residual adds shallow layers' detail",
        one_of("residual", "none", "vq", "laplace"),
    ),
    "anonymize.codes": Field(512, "codes of the vq bottleneck", between(2, 2048)),
    "anonymize.epsilon": Field(300.0, "epsilon of the laplace bottleneck for each 20 ms", POSITIVE),
    "anonymize.scatter": Field(
        1.0, "size of the random changes to timbre, melody and timing; 0 makes none", between(0, 4)
    ),
    "anonymize.f0": Field(
        "shift",
        "what else is done to F0 as it is shifted",
        one_of("shift", "quantize", "gaussian", "laplace"),
    ),
    "anonymize.f0_bits": Field(4, "bits of quantized F0", between(1, 8)),
    "anonymize.f0_noise_db": Field(15.0, "power of Gaussian noise on F0 in Hz", between(-20, 40)),
    "anonymize.f0_epsilon": Field(4.0, "epsilon of Laplace noise on F0 for each voiced 50 ms", POSITIVE),
    "anonymize.selection": Field(
        "constant",
        "how each recording's voice is chosen from the target's folders",
        one_of("constant", "random_speaker", "random_vector", "farthest", "dense"),
    ),
    "assess.whisper": Field("openai/whisper-base", "the judge of words: a folder, or hf:NAME on the hub"),
    "assess.language": Field(
        "", "the corpus's language, such as de; empty: Whisper tells it from the clear audio"
    ),
    "assess.transcribed": Field(400, "clips transcribed, about; 0 measures no WER", at_least(0)),
    "assess.condition": Field(True, "train the detector on the clear and on the anonymized audio"),
}

# The fields of voice conversion, and the choices without which each has no effect.
CONVERSION: dict[str, dict[str, str]] = {
    **{name: {} for name in ("model", "bottleneck", "scatter", "f0", "selection")},
    "codes": {"bottleneck": "vq"},
    "epsilon": {"bottleneck": "laplace"},
    "f0_bits": {"f0": "quantize"},
    "f0_noise_db": {"f0": "gaussian"},
    "f0_epsilon": {"f0": "laplace"},
}
