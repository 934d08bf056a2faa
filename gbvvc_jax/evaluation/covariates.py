"""What is known of subjects besides their speech: which of it may confound, and the subgroups it makes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.corpus.describe import label_key, listed
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.intervals import Floats

FEWEST_SHOWN = 5  # a smaller group could point to a person
MOST_LEVELS = 5  # a number with more values than this is cut into thirds
MOST_SHOWN = 8
_SCALE = re.compile(
    r"severity|updrs|hoehn|alsfrs|\b(egs|mmse|moca|cdr|phq|bdi|ham ?d|hdrs|madrs|gad|pcl|caps|panss|vhi)r?\b"
)
_CAUSE = re.compile(r"\b(age|sex|gender|site|cent(re|er)|hospital|device|mic(rophone)?|room|year|edad)\b")
_PATH = re.compile(r"^[~/\\]|[/\\].*[/\\.]|\.[a-z]\w{2,3}$")


class Covariate(NamedTuple):
    name: str
    text: NDArray[np.str_]  # [subjects], empty where missing
    numbers: Floats | None  # [subjects], NaN where missing; None for categories
    left_out: str = ""  # why it is not treated as a possible confound

    @property
    def is_continuous(self) -> bool:
        return self.numbers is not None and len(set(self.text) - {""}) > MOST_LEVELS

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """Thirds of a number, or else the values that several subjects share."""
        if self.numbers is None or not self.is_continuous:
            shared = [level for level, count in Counter(self.text.tolist()).items() if level and count > 1]
            return {level: self.text == level for level in sorted(shared)}
        thirds = np.nanquantile(self.numbers, [1 / 3, 2 / 3])
        # Round cuts are nobody's exact value.
        digits = 1 - int(np.floor(np.log10(np.nanstd(self.numbers)) + 0.5))
        cuts = np.unique(thirds.round(digits)).tolist()
        names = [f"under {cuts[0]:g}", *[f"{cuts[0]:g} to under {cuts[-1]:g}"] * (len(cuts) - 1)]
        band = np.where(np.isnan(self.numbers), -1, np.digitize(self.numbers, cuts))
        bands = {name: band == n for n, name in enumerate([*names, f"{cuts[-1]:g} or more"])}
        return {name: members for name, members in bands.items() if members.any()}


def covariates(corpus: Corpus, consequences: Collection[str]) -> list[Covariate]:
    """The user's columns and the facts of recording, unless they are the same for everybody."""
    truth, given = corpus.subjects.class_numbers, []
    for name, cells in corpus.subjects.covariates.items():
        text, numbers = np.array(cells), parse_numbers(cells)
        if np.isfinite(numbers).sum() >= 0.8 * (text != "").sum():  # the rest is like "unknown"
            covariate = Covariate(name, np.where(np.isnan(numbers), "", text), numbers)
        else:
            covariate = Covariate(name, text, None)
        why = _why_left_out(covariate, truth, name in consequences)
        given.append(covariate._replace(left_out=why))
    facts = [Covariate(name, np.char.mod("%g", values), values) for name, values in _facts(corpus).items()]
    return [each for each in (*given, *facts) if each.left_out or len(set(each.text) - {""}) > 1]


def _facts(corpus: Corpus) -> dict[str, Floats]:
    owner = corpus.subject[np.unique(corpus.recording, return_index=True)[1]]
    recordings = np.bincount(owner).astype(float)
    facts = {"number of rows": np.bincount(corpus.subject).astype(float)}
    if len(owner) < len(corpus.subject):
        facts["number of recordings"] = recordings
    for fact, name in (("seconds", "recording length (s)"), ("sample_rate", "sample rate (Hz)")):
        if fact in corpus.recording_facts:
            facts[name] = (np.bincount(owner, corpus.recording_facts[fact]) / recordings).round(3)
    return facts


def _why_left_out(covariate: Covariate, truth: NDArray[np.integer], named: bool) -> str:
    """A score of the condition tells the class because it follows from it. That is no confound."""
    values = [len(set(covariate.text[truth == label]) - {""}) for label in np.unique(truth)]
    words = re.sub(r"[\W\d_]+", " ", covariate.name.casefold())
    if named:
        return "named as a consequence"
    if not min(values):
        return "not recorded in every class"
    if covariate.numbers is None:
        return "" if covariate.groups() else "different for every subject"
    if _CAUSE.search(words):
        return ""
    if _SCALE.search(words):
        return "named like a clinical scale"
    return (
        "fixed in one class and graded in another" if min(values) == 1 and max(values) > MOST_LEVELS else ""
    )


def parse_numbers(cells: Sequence[str]) -> Floats:
    """NaN where a cell is not a finite number."""
    spelt = (cell.strip().replace("\N{MINUS SIGN}", "-") for cell in cells)
    number = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
    return np.array([float(cell) if re.fullmatch(number, cell) else np.nan for cell in spelt])


def find_covariate(subjects: Subjects, wanted: str, field: str) -> str:
    """The covariate that `wanted` spells or, in a table without a header, numbers."""

    def key(name: str) -> str:
        return label_key(re.sub(r"[-._]", "", name))

    names = {key(name): name for name in subjects.covariates} | {name: name for name in subjects.covariates}
    for spelling in (wanted, key(wanted), key(f"column {wanted}")):
        if spelling in names:
            return names[spelling]
    known = f"there are {listed(list(subjects.covariates))}" if subjects.covariates else "there are none"
    raise InputError(f"{field}: {wanted!r} is not a column with one value per subject ({known})")


def association(covariate: Covariate, truth: NDArray[np.integer]) -> tuple[float | None, float | None]:
    """Cramér's V and a p-value of whether the classes differ in it: chi-squared, or Kruskal-Wallis."""
    labels = np.unique(truth)
    counts = np.array(
        [[(truth[group] == label).sum() for label in labels] for group in covariate.groups().values()]
    )
    counts = counts[:, counts.any(0)] if len(counts) else counts
    strength, tests = None, []
    if len(counts) and min(counts.shape) > 1:
        strength = float(stats.contingency.association(counts))
        tests.append(stats.chi2_contingency(counts).pvalue)
    if covariate.numbers is not None and covariate.is_continuous:
        by_class = (covariate.numbers[truth == label] for label in labels)
        tests.append(stats.kruskal(*by_class, nan_policy="omit").pvalue)
    return strength, float(min(len(tests) * min(tests), 1)) if tests else None


def subgroups(covariate: Covariate, chosen: NDArray[np.intp]) -> dict[str, NDArray[np.bool_]]:
    """Groups among the `chosen` subjects that are large enough to be named in a report."""
    groups = {name: members[chosen] for name, members in covariate.groups().items()}
    largest = sorted(groups, key=lambda name: -groups[name].sum())[:MOST_SHOWN]
    shown = {
        f"group {number}" if _PATH.search(name) else name: members
        for number, (name, members) in enumerate(groups.items(), 1)
        if name in largest and members.sum() >= FEWEST_SHOWN
    }
    rest = ~np.any(list(shown.values()), 0)
    if rest.sum() >= FEWEST_SHOWN:
        shown["(other or missing)"] = rest
    return shown if len(shown) > 1 else {}
