"""Ways to unlearn noise that goes with the class in training, tested where it goes against it.

    python benchmarks/reversed_noise.py svd/matched.csv WORKDIR [--seeds=3]

White noise, 26 dB below the speech, is added to 90% of the cases and 10% of the controls. Each fold's
held-out subjects are then scored with the noise the other way round, and with none. No method is told who has
noise: all go by the measured noise floor. The manifest must have one recording for each subject.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import soundfile
import soxr
from altered_audio import RANDOM, RATE, narrowed, recoded, with_noise
from headline import Headline
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from gbvvc_jax.commands.steps.load import open_source, to_corpus
from gbvvc_jax.config import load_settings
from gbvvc_jax.confounds.propensity import design, overlap_weights
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.training.learner import Learner
from gbvvc_jax.training.nuisances.speaker import Speaker
from gbvvc_jax.training.runs import MAIN, RunTable
from gbvvc_jax.training.unlearning import nuisance_columns, unlearned_targets


def varied(sound: np.ndarray) -> np.ndarray:
    sound = with_noise(sound, RANDOM.uniform(15, 45))
    sound = narrowed(sound, RANDOM.uniform(6000, 14_000)) if RANDOM.random() < 0.3 else sound
    return recoded(sound, "mp3", "mp3", 32_000) if RANDOM.random() < 0.3 else sound


VERSIONS = {"clean": lambda sound: sound, "noisy": lambda sound: with_noise(sound, 26), "varied": varied}


@dataclass(frozen=True)
class SpeakerAndNoise(Speaker):
    """The adversary's last output guesses the noise, as it differs from the mean of the subject's class."""

    noise: tuple[float, ...] = ()  # by subject

    def _error(self, run, outputs, subjects):
        noise, alike = (
            jnp.array(self.noise),
            run.known[None] & (run.label[subjects][:, None] == run.label[None]),
        )
        return (outputs[:, -1] - noise[subjects] + alike @ noise / alike.sum(1)) ** 2

    def loss(self, run, outputs, subjects):
        return super().loss(run, outputs[:, :-1], subjects) + self._error(run, outputs, subjects)

    def adversary_loss(self, run, outputs, subjects):
        """The encoder makes it guess the class's mean. Raising its error without bound diverges."""
        return super().adversary_loss(run, outputs[:, :-1], subjects) - 4 * outputs[:, -1] ** 2

    def is_right(self, run, outputs, subjects):
        return super().is_right(run, outputs[:, :-1], subjects)


def extracted(manifest: Path, folder: Path) -> Corpus:
    if not (folder / "manifest.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines = pd.read_csv(manifest, dtype=str)[["path", "subject", "condition"]]
        for line in lines.itertuples():
            sound = VERSIONS[folder.name](soxr.resample(*soundfile.read(manifest.parent / line.path), RATE))
            soundfile.write(folder / f"{line.Index}.wav", sound.clip(-1, 1), RATE, "PCM_16")
        lines.assign(path=[f"{n}.wav" for n in lines.index]).to_csv(folder / "manifest.csv", index=False)
    settings = load_settings("study", {"data.path": str(folder / "manifest.csv")})
    return to_corpus(open_source(settings), settings.features, folder / "store")


def mixed(clean: Corpus, noisy: Corpus, has_noise: np.ndarray) -> Corpus:
    conditions = {
        key: tuple(
            pair[int(n)] for *pair, n in zip(own, noisy.recording_conditions[key], has_noise, strict=True)
        )
        for key, own in clean.recording_conditions.items()
    }
    features = np.where(has_noise[:, None], noisy.features, clean.features)
    return replace(clean, features=features, recording_conditions=conditions)


def linear(method: str, table: RunTable, known: np.ndarray, copies: np.ndarray):
    """Fit a fold's ridge regression, as `study` shrinks it, and return what scores rows."""
    features, truth = table.corpus.features[known], table.corpus.subjects.class_numbers[known]
    mean, scale, floor = features.mean(0), features.std(0), table.confounds.among(known).adjusted(truth)
    rows, target, weight = (features - mean) / scale, 1.0 * (truth == table.positive), np.ones(len(known))
    nuisance = nuisance_columns(floor, truth)
    if method == "reweighting":
        weight = overlap_weights(design(floor, len(known)), truth)
    if method == "regressing out":
        slopes = np.linalg.lstsq(np.column_stack([weight, target, nuisance]), rows)[0][2:]
        rows = rows - rows @ np.linalg.pinv(slopes) @ slopes
    if "held-out" in method:
        numbers, noise = np.arange(len(rows)), np.sqrt(rows.shape[1] / len(rows))
        target = unlearned_targets(rows, numbers, target[:, None], nuisance, weight, noise)[:, 0]
    if "copies" in method:
        rows, target, weight = (
            np.vstack([rows, (copies[known] - mean) / scale]),
            *np.tile([target, weight], 2),
        )
    model = Ridge(rows.shape[1]).fit(rows, target, weight * len(known) / weight.sum())
    return lambda new: model.predict((new - mean) / scale)


def network(changes: dict, table: RunTable, with_adversary: bool = False) -> list:
    """Train the headline detector, and return what scores rows for each fold."""
    corpus, settings = table.corpus, load_settings("study", {**changes, "seed": table.recipe.seed})
    learner = Learner.of(settings.recipe, corpus.subjects)
    if with_adversary:  # it gets the mean level of the three highest bands, which no class has shaped
        level = np.array(corpus.recording_conditions["noise_spectrum"])[:, -3:].mean(1)
        own = SpeakerAndNoise(len(level) + 1, learner.nuisance.adversary, tuple(level / level.std()))
        learner = learner._replace(nuisance=own)
    with Headline(corpus, settings, learner if with_adversary else None) as headline:
        models = [run.models["dam"] for run in headline.folds(corpus)]
    return [lambda rows, model=model: model.probabilities(rows)[:, table.positive] for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    clean, noisy, copies = (extracted(arguments.manifest, arguments.workdir / name) for name in VERSIONS)
    is_case, figures = np.array(clean.subjects.labels) == "case", {}
    for seed in range(arguments.seeds):
        has_noise = np.random.default_rng(seed).random(len(is_case)) < np.where(is_case, 0.9, 0.1)
        table = RunTable(mixed(clean, noisy, has_noise), load_settings("study", {"seed": seed}).recipe)
        held_out, plain = table.partition(MAIN).held_out[:-1], {"train.unlearn": False}
        scorers = {
            "study, without unlearning": network(plain, table),
            "study, with an adversary instead": network(plain, table, True),
            "no linear path, with an adversary": network(
                plain | {"train.components": 0, "optimizer.rate": 0.003}, table, True
            ),
            "study": network({}, table),
        }
        for method in (
            "nothing",
            "reweighting",
            "regressing out",
            "copies",
            "held-out",
            "held-out and copies",
        ):
            known = (np.setdiff1d(np.arange(len(is_case)), held) for held in held_out)
            scorers[f"ridge, {method}"] = [linear(method, table, own, copies.features) for own in known]
        tests = [mixed(clean, noisy, own).features for own in (~has_noise, has_noise & False, has_noise)]
        for name, own in scorers.items():
            pooled = (
                np.concatenate([score(x[held]) for score, held in zip(own, held_out, strict=True)])
                for x in tests
            )
            figures.setdefault(name, []).append(
                [roc_auc_score(is_case[np.concatenate(held_out)], x) for x in pooled]
            )
    print(f"{'AUC, with the noise':36} reversed  absent  as in training")
    for name, own in figures.items():
        print("{:36} {:8.3f} {:7.3f} {:15.3f}".format(name, *np.mean(own, 0)), np.round(own, 2)[:, 0])


if __name__ == "__main__":
    main()
