"""Resemblyzer's embeddings of a manifest's audio, for `gbvvc assess --embeddings`.

pip install resemblyzer 'setuptools<81'
python benchmarks/anonymization_resemblyzer.py MANIFEST.csv OUTPUT.csv
"""

import csv
import sys
from pathlib import Path

import soundfile
import torch
from resemblyzer import VoiceEncoder, preprocess_wav


def main(manifest: Path, output: Path) -> None:
    torch.set_num_threads(1)
    encoder = VoiceEncoder("cpu", verbose=False)
    with manifest.open(newline="") as listed, output.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", *(f"e{number}" for number in range(256))])
        for line in csv.DictReader(listed):
            samples = preprocess_wav(*soundfile.read(manifest.parent / line["path"], dtype="float32"))
            table.writerow([line["path"], *encoder.embed_utterance(samples)])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
