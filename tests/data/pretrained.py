"""Writes pretrained.json: what `transformers` computes, for the tests of our JAX networks.

python tests/data/pretrained.py DATA   # the folder that holds speech78; needs torch and transformers
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile

CLIPS = ("0036/000360013.opus", "0036/000360034.opus")
DEPTHS, FRAMES, COLUMNS = (0, 2, 8, 12), slice(None, None, 23), slice(None, None, 191)


def chirp():
    """A synthetic signal whose length fills no whole chunk."""
    time = np.arange(37_000) / 16_000
    tones = sum(np.sin(2 * np.pi * n * (110 * time + 20 * time**2)) / n for n in range(1, 20))
    return (0.1 * tones * np.sin(5 * time) ** 2 + 0.01 * np.sin(time**2 * 9000)).astype(np.float32)


def main(data):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    name = "facebook/wav2vec2-base-960h"
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(chirp(), sampling_rate=16_000)
    network = transformers.Wav2Vec2Model.from_pretrained(name).eval()
    states = network(torch.tensor(np.array(inputs.input_values)), output_hidden_states=True).hidden_states
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()
    clips = [soundfile.read(data / "speech78" / clip, dtype="float32")[0] for clip in CLIPS]
    heard = processor(clips, sampling_rate=16_000, return_tensors="pt").input_features
    texts = processor.batch_decode(whisper.generate(heard, language="en"), skip_special_tokens=True)
    reference = {
        "transformers": transformers.__version__,
        "frames": states[0].shape[1],
        "states": [states[depth][0, FRAMES, COLUMNS].double().numpy().round(5).tolist() for depth in DEPTHS],
        "transcripts": [text.strip() for text in texts],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
