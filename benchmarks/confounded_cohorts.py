"""How often `study` says "yes" on synthetic cohorts, with and without a true effect.

    python benchmarks/confounded_cohorts.py [--cohorts=400] [SCENARIO ...]

Each cohort has 100 subjects with one row of 30 features, an age, a sex and one of three sites. All three
covariates change the features. The scenario says which one also changes the chance of being a case. Only
the headline detector is trained, and it is evaluated as in any run.
"""

import argparse

import numpy as np
from headline import Headline
from scipy.special import expit

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.findings import findings_of

SUBJECTS, FEATURES = 100, 30
EFFECT = 1.6  # between the classes' means, in deviations. The detector's AUC is then about 0.8
# What links the class to speech, and the size of the true effect.
SCENARIOS = {
    "nothing": ("", 0),
    "age": ("age", 0),
    "curved_age": ("curved", 0),
    "wavy_age": ("wavy", 0),
    "stepped_age": ("stepped", 0),
    "site": ("site", 0),
    "effect": ("", EFFECT),
    "effect_and_age": ("age", EFFECT),
}


def cohort(link: str, effect: float, seed: int) -> Corpus:
    random, numbers = np.random.default_rng(seed), np.arange(SUBJECTS, dtype=np.int32)
    age, sex, site = random.integers(20, 81, SUBJECTS), *(random.integers(n, size=SUBJECTS) for n in (2, 3))
    line = (age - 50) / 17.6
    shapes = {"curved": (line**2 - 1) / 0.9, "wavy": 1.4 * np.sin(age / 5), "stepped": np.sign(age - 50.5)}
    by_age = shapes.get(link, line)
    odds = 1.7 * (site - 1) if link == "site" else 1.5 * by_age * bool(link)
    is_case = random.random(SUBJECTS) < expit(odds)
    causes = np.column_stack([2 * by_age, 2 * sex, 3 * np.eye(3)[site], effect * is_case])
    directions = np.linalg.qr(random.normal(size=(FEATURES, causes.shape[1])))[0]
    features = random.normal(size=(SUBJECTS, FEATURES)) + causes @ directions.T
    covariates = {"age": age, "sex": np.array(["f", "m"])[sex], "site": np.array([*"ABC"])[site]}
    subjects = Subjects(
        tuple(f"s{n:03}" for n in numbers),
        tuple(np.where(is_case, "case", "control").tolist()),
        {name: tuple(map(str, cells)) for name, cells in covariates.items()},
    )
    names = tuple(f"f{n}" for n in range(FEATURES))
    return Corpus(
        subjects,
        names,
        features.astype(np.float32),
        numbers,
        numbers,
        0 * numbers,
        ("",) * SUBJECTS,
        synthetic=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=[*SCENARIOS])
    parser.add_argument("--cohorts", type=int, default=400)
    arguments = parser.parse_args()
    settings = load_settings("study")
    print(f"{'SYNTHETIC':16} plain AUC  adjusted  holds 0.5    gain     yes  unclear  permutations")
    with Headline(cohort("", 0, 0), settings) as headline:
        for name in arguments.scenarios:
            figures = []
            for seed in range(arguments.cohorts):
                found = headline.evaluate(cohort(*SCENARIOS[name], seed))
                auc, gain, verdict = (
                    found.adjusted.auc,
                    found.adjusted.gain,
                    findings_of(found).detection.detected,
                )
                adjusted = [auc.value, auc.low <= 0.5 <= auc.high, gain.value] if auc else [np.nan] * 3
                verdicts, count = (
                    [verdict == "yes", verdict == "unclear"],
                    len(found.retraining.permutation.null),
                )
                figures.append([found.headline.auc.value, *adjusted, *verdicts, count])
            line = "{:16} {:9.3f} {:9.3f} {:10.1%} {:+7.3f} {:7.1%} {:8.1%} {:13.0f}"
            print(line.format(name, *np.nanmean(figures, 0)), flush=True)


if __name__ == "__main__":
    main()
