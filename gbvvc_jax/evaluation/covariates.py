"""What is known of subjects besides their speech: which of it may confound, and the subgroups it makes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.corpus import names
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.columns import FACTS, parse_numbers
from gbvvc_jax.evaluation.intervals import ALPHA
from gbvvc_jax.evaluation.scores import Floats

FEWEST_SHOWN = 5  # a smaller group could point to a person
MOST_LEVELS = 5  # a number with more values than this is cut into thirds
MOST_SHOWN = 8
TABLES = 9999  # drawn for a p-value where counts are small
_ABSENCE = re.compile(r"healthy.*|(normal)?[-_]?(controls?)?|hc|ctrl|none|no|not?[-_]?applicable|absent|0|-+")
_PATH = re.compile(r"^[~/\\]|[/\\].*[/\\.]|\.[a-z]\w{2,3}$")


class Covariate(NamedTuple):
    """One value for each subject, such as their age or their site."""

    name: str
    text: NDArray[np.str_]  # [subjects], empty where missing
    numbers: Floats | None  # [subjects], NaN where missing; None for categories
    left_out: str = ""  # why it is not treated as a possible confound

    @property
    def is_continuous(self) -> bool:
        """Whether it is a number with too many values to treat each as a group."""
        return self.numbers is not None and len(set(self.text) - {""}) > MOST_LEVELS

    def levels(self) -> dict[str, NDArray[np.bool_]]:
        """Return who has each of the values that several subjects share."""
        shared = [level for level, count in Counter(self.text.tolist()).items() if level and count > 1]
        return {level: self.text == level for level in sorted(shared)}

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """Return who is in each third of a number, or else at each level."""
        if self.numbers is None or not self.is_continuous:
            return self.levels()
        thirds = np.nanquantile(self.numbers, [1 / 3, 2 / 3])
        # Round cuts are nobody's exact value.
        digits = 1 - int(np.floor(np.log10(np.nanstd(self.numbers)) + 0.5))
        cuts = np.unique(thirds.round(digits)).tolist()
        titles = [f"under {cuts[0]:g}", *[f"{cuts[0]:g} to under {cuts[-1]:g}"] * (len(cuts) - 1)]
        band = np.where(np.isnan(self.numbers), -1, np.digitize(self.numbers, cuts))
        bands = {name: band == n for n, name in enumerate([*titles, f"{cuts[-1]:g} or more"])}
        return {name: members for name, members in bands.items() if members.any()}


def covariates(corpus: Corpus, consequences: Collection[str]) -> list[Covariate]:
    """Collect the user's columns and the facts of recording, unless they are the same for everybody.

    Args:
        corpus: The corpus.
        consequences: The names of those that follow from the condition. They are marked as left out.
    """
    given = []
    for name, cells in corpus.subjects.covariates.items():
        text, numbers = np.array(cells), parse_numbers(cells)
        is_number = np.isfinite(numbers).sum() >= 0.8 * (text != "").sum()  # the rest is like "not asked"
        is_number |= (
            len({*text[np.isnan(numbers)]} - {""}) <= 2
            and len({*numbers[np.isfinite(numbers)]}) > MOST_LEVELS
        )
        if is_number and not (names.is_site_or_device(name) and not np.nansum(numbers % 1)):
            covariate = Covariate(name, np.where(np.isnan(numbers), "", text), numbers)
        else:
            covariate = Covariate(name, text, None)
        given.append(covariate._replace(left_out=_why_left_out(covariate, corpus.subjects)))
    facts = [Covariate(name, np.char.mod("%g", values), values) for name, values in _facts(corpus).items()]
    known = [
        c._replace(left_out="named as a consequence") if c.name in consequences else c
        for c in (*given, *facts)
    ]
    return [each for each in known if each.left_out or len(set(each.text) - {""}) > 1]


def _facts(corpus: Corpus) -> dict[str, Floats]:
    owner = corpus.subject[np.unique(corpus.recording, return_index=True)[1]]
    recordings = np.bincount(owner).astype(float)
    facts = {FACTS[0]: np.bincount(corpus.subject).astype(float)}
    if len(owner) < len(corpus.subject):
        facts[FACTS[1]] = recordings
    for fact, name in zip(("seconds", "sample_rate"), FACTS[2:], strict=True):
        if fact in corpus.recording_facts:
            facts[name] = (np.bincount(owner, corpus.recording_facts[fact]) / recordings).round(3)
    return facts


def _why_left_out(covariate: Covariate, subjects: Subjects) -> str:
    """A score or a subtype tells the class because it follows from the condition. That is no confound."""
    truth = subjects.class_numbers
    values = [set(covariate.text[truth == label].tolist()) - {""} for label in np.unique(truth)]
    fewest, most = min(values, key=len), max(values, key=len)
    if not fewest:
        return "not recorded in every class"
    if covariate.numbers is None and not covariate.groups():
        return "different for every subject"
    fixed = label_key(min(fewest))
    is_absence = bool(_ABSENCE.fullmatch(fixed)) or fixed in map(label_key, subjects.classes)
    # An onset's site is a subtype, and a diagnosis's site is a place.
    if names.is_usual_confound(covariate.name) and not (names.is_subtype(covariate.name) and is_absence):
        return ""
    if covariate.numbers is not None and names.is_scale(covariate.name):
        return "named like a clinical scale"
    if len(fewest) > 1:
        return ""
    if covariate.numbers is not None and len(most) > MOST_LEVELS:
        return "fixed in one class and graded in another"
    # One ward for the controls and two for the cases looks the same, so the name or the value must tell.
    is_divided = len(most) > 1 and not fewest & most and covariate.numbers is None
    is_named = names.is_subtype(covariate.name) or names.is_scale(covariate.name)
    return "a subtype of one class" if is_named or (is_absence and is_divided) else ""


def association(covariate: Covariate, truth: NDArray[np.integer]) -> tuple[float | None, float | None]:
    """Test whether the classes, `truth` [subjects], differ in a covariate. Return Cramér's V and p."""
    counts = _counts(covariate.groups().values(), truth)
    strength, tests = None, []
    if min(counts.shape) > 1:
        strength = float(stats.contingency.association(counts))
        tests.append(_independence(counts))
    if covariate.numbers is not None and covariate.is_continuous:
        by_class = (covariate.numbers[truth == label] for label in np.unique(truth))
        tests.append(stats.kruskal(*by_class, nan_policy="omit").pvalue)
        # Whole numbers may name sites, whose order means nothing.
        if is_nested(covariate, truth):
            tests.append(_independence(_counts(covariate.levels().values(), truth)))
    return strength, float(min(len(tests) * min(tests), 1)) if tests else None


def is_nested(covariate: Covariate, truth: NDArray[np.integer]) -> bool:
    """Tell whether each value belongs to one class, as where no site recorded both. Tests can miss that."""
    counts = _counts(covariate.levels().values(), truth)
    if not counts.size or (np.count_nonzero(counts, axis=1) > 1).any():
        return False
    is_common = 2 * counts.sum() >= (covariate.text != "").sum()  # one pair may share a value by chance
    if covariate.is_continuous:
        return bool(is_common and min(counts.shape) > 1 and _independence(counts) < ALPHA)
    return bool(is_common or names.is_site_or_device(covariate.name))


def _counts(groups: Iterable[NDArray[np.bool_]], truth: NDArray[np.integer]) -> NDArray[np.int_]:
    """[groups, classes], of the classes that they hold."""
    classes = truth.max() + 1
    counts = np.array([np.bincount(truth[group], minlength=classes) for group in groups], int).reshape(
        -1, classes
    )
    return counts[:, counts.any(0)]


def _independence(counts: NDArray[np.int_]) -> float:
    """Chi-squared's p-value: from random tables of the same totals, where its usual curve is wrong."""
    result = stats.chi2_contingency(counts)
    if result.expected_freq.min() >= 5:
        return float(result.pvalue)
    tables = stats.random_table(counts.sum(1), counts.sum(0), seed=0).rvs(TABLES, method="patefield")
    weights = 1 / result.expected_freq
    as_uneven = np.einsum("trc,trc,rc->t", tables, tables, weights) >= (counts**2 * weights).sum() - 1e-9
    return float((1 + as_uneven.sum()) / (1 + TABLES))


def subgroups(covariate: Covariate, chosen: NDArray[np.intp]) -> dict[str, NDArray[np.bool_]]:
    """Return the groups among the `chosen` subjects that are large enough to be named in a report."""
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
