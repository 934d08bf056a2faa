"""A Piper voice (VITS), run by ONNX Runtime with durations of our choosing."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.data import VOICES
from gbvvc_jax.pretrained.hub import import_optional, model_file
from gbvvc_jax.pretrained.weights import read_json

HOP = 256  # samples in a frame
BEGIN, END, BLANK = "^", "$", "_"
_NAME = re.compile(r"([a-z]{2,3})(_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
_SCALES = np.array([0, 1, 0], np.float32)  # no noise in the sound or the durations, so output can be repeated
_ESPEAK_LOCK = Lock()  # it has one state for the whole process


@cache
def _runtime() -> ModuleType:
    """Import ONNX Runtime, which would otherwise send telemetry to its maker."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_optional("onnxruntime")
    runtime.disable_telemetry_events()  # in case the user imported it first
    return runtime


def import_piper(module: str) -> ModuleType:
    """Import a `module` of Piper, which would import ONNX Runtime with its telemetry on."""
    _runtime()
    return import_optional(f"piper_tts.{module}")


@cache
def _espeak() -> Any:
    return import_piper("phonemize_espeak").EspeakPhonemizer()


class Voice:
    """A voice by its `name` on the hub, or by the path of its `.onnx` file.

    Attributes:
        language: The code of the language that it speaks, such as `en`.
        rate: Its sample rate.
        digest: That of its weights.
    """

    def __init__(self, name: str) -> None:
        _espeak()
        if (path := Path(name).expanduser()).is_file():
            source, file = str(path.parent), path.name
        elif match := _NAME.fullmatch(name):
            source, file = VOICES, f"{match[1]}/{match[1]}{match[2]}/{match[3]}/{match[4]}/{name}.onnx"
        else:
            raise InputError(f"anonymize.voice: {name!r} is neither a file nor named like en_US-john-medium")
        config, self._path = read_json(source, f"{file}.json"), model_file(source, file)
        if config.get("phoneme_type", "espeak") != "espeak" or not {"espeak", "language"} <= config.keys():
            raise InputError(f"anonymize.voice: {name} is not a Piper voice that takes espeak's phonemes")
        self.language: str = config["language"]["family"]
        self.rate: int = config["audio"]["sample_rate"]
        self._accent, self._numbers = config["espeak"]["voice"], config["phoneme_id_map"]
        with self._path.open("rb") as weights:
            self.digest = hashlib.file_digest(weights, "sha256").hexdigest()

    def phonemes(self, text: str) -> str:
        """Return how it would pronounce a `text`, with spaces between words and no punctuation."""
        with _ESPEAK_LOCK:
            sentences = _espeak().phonemize(self._accent, text)
        known = "".join(sign for own in sentences for sign in (*own, " ") if sign in self._numbers)
        return " ".join(re.sub(r"[,.;:!?]", " ", known).split())

    def durations(self, signs: str) -> NDArray[np.float32]:
        """Return the frames that it would give to each of the `signs`, and to the blank after each.

        Args:
            signs: Phonemes, spaces and punctuation, from `BEGIN` to `END`.

        Returns:
            [signs, 2]. The last has no blank.
        """
        return np.append(np.ceil(self._run(self._sessions[0], signs)), np.float32(0)).reshape(-1, 2)

    def say(self, signs: str, frames: NDArray[np.integer]) -> Samples:
        """Say the `signs` for so many `frames`, [signs, 2], and return `HOP` samples for each frame."""
        return self._run(self._sessions[1], signs, frames.ravel()[None, None, :-1].astype(np.float32))

    def _run(self, session: Any, signs: str, frames: NDArray[np.float32] | None = None) -> Samples:
        numbers = [self._numbers[each][0] for sign in signs for each in (sign, BLANK)][:-1]
        given = {"input": np.array([numbers], np.int64), "input_lengths": np.array([len(numbers)], np.int64)}
        known = given | {"scales": _SCALES, "sid": np.zeros(1, np.int64)}
        return session.run(None, {each.name: known.get(each.name, frames) for each in session.get_inputs()})[
            0
        ].ravel()

    @cached_property
    def _sessions(self) -> Sequence[Any]:
        """Cut the model in two where it rounds its durations up: before that, and after."""
        onnx, options = import_optional("onnx"), _runtime().SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3  # each core has its own recordings
        model = onnx.load(self._path, load_external_data=False)
        rounding = [node for node in model.graph.node if node.op_type == "Ceil"]
        if len(rounding) != 1:
            raise InputError(f"{self._path} is not a VITS model as Piper exports them")
        cut, inputs = (*rounding[0].input, *rounding[0].output), [each.name for each in model.graph.input]
        describe = onnx.helper.make_tensor_value_info
        model.graph.value_info.extend(describe(name, onnx.TensorProto.FLOAT, [1, 1, None]) for name in cut)
        extract = onnx.utils.Extractor(model).extract_model
        halves = extract(inputs, [cut[0]]), extract([*inputs, cut[1]], [model.graph.output[0].name])
        return [
            _runtime().InferenceSession(half.SerializeToString(), options, ["CPUExecutionProvider"])
            for half in halves
        ]
