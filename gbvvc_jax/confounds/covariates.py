"""Collecting a corpus's covariates: the user's columns, how much was recorded, and how it was recorded."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.columns import AMOUNTS, parse_numbers
from gbvvc_jax.confounds.conditions import CODEC, CONDITIONS, NO_PAUSES, NOISE_FLOOR, has_pauses, measures
from gbvvc_jax.confounds.covariate import MOST_LEVELS, SAMPLE_RATE, Covariate, Floats, Kind
from gbvvc_jax.corpus import dates, names
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Corpus, Subjects

CONSEQUENCE = "named as a consequence"
# The least differences between the classes that matter, beside those in `CONDITIONS`.
LEAST_SHARE, LEAST_HOLES, LEAST_BIT_RATE, LEAST_YEARS, LEAST_SAMPLE_RATE = 0.05, 0.05, 0.25, 1e-3, 100
_ALWAYS = (CODEC, *(each.name for each in CONDITIONS))  # to show that they were checked
_ABSENCE = re.compile(r"healthy.*|(normal)?[-_]?(controls?)?|hc|ctrl|none|no|not?[-_]?applicable|absent|0|-+")


def covariates(corpus: Corpus, consequences: Collection[str]) -> list[Covariate]:
    """Collect what is known of a corpus's subjects, unless it is the same for everybody.

    Args:
        corpus: The corpus.
        consequences: The names of those that follow from the condition. They are marked as left out.
    """
    subjects = corpus.subjects
    columns = {name: _of_cells(name, cells) for name, cells in subjects.covariates.items()}
    columns |= {name: _of_counts(name, counts) for name, counts in subjects.varying.items()}
    given = [each._replace(left_out=_why_left_out(each, subjects)) for each in columns.values()]
    known = [
        each._replace(left_out=CONSEQUENCE) if each.name in consequences else each
        for each in (*given, *(_beside(own, columns) for own in _of_recordings(corpus)))
    ]
    return [
        each
        for each in known
        if each.left_out or (each.is_condition and each.name in _ALWAYS) or _varies(each)
    ]


def _varies(covariate: Covariate) -> bool:
    return len(set(covariate.text) - {""}) > 1 if covariate.profile is None else bool(covariate.varying_parts)


def _beside(measured: Covariate, columns: Collection[str]) -> Covariate:
    """A user's column may be called `level` or `codec` too."""
    return measured._replace(name=f"{measured.name} (measured)") if measured.name in columns else measured


def _of_cells(name: str, cells: Sequence[str]) -> Covariate:
    text, numbers, is_usual = np.array(cells), parse_numbers(cells), names.is_usual_confound(name)
    if not np.isfinite(numbers).any() and (readings := dates.years(cells)).size:
        profile = readings / LEAST_YEARS if readings.shape[1] > 1 else None
        return Covariate.of_numbers(name, readings[:, 0])._replace(is_usual=True, profile=profile)
    is_number = np.isfinite(numbers).sum() >= 0.8 * (text != "").sum()  # the rest is like "not asked"
    is_number |= (
        len({*text[np.isnan(numbers)]} - {""}) <= 2 and len({*numbers[np.isfinite(numbers)]}) > MOST_LEVELS
    )
    if is_number and not (names.is_site_or_device(name) and not np.nansum(numbers % 1)):
        is_usual |= names.is_date(name)
        return Covariate(name, np.where(np.isnan(numbers), "", text), numbers, is_usual=is_usual)
    return Covariate(name, text, None, is_usual=is_usual)


def _of_counts(name: str, counts: Sequence[Mapping[str, int]]) -> Covariate:
    """Sum a column that varies within subjects up by its mean, or by the share of each value."""
    owner = np.repeat(np.arange(len(counts)), [*map(len, counts)])
    weight = np.array([count for own in counts for count in own.values()], float)
    cells = _of_cells(name, [cell for own in counts for cell in own])

    def mean(values: NDArray) -> Floats:
        return _means(values, owner, len(counts), weight)

    if cells.numbers is not None and (cells.is_continuous or cells.is_usual):
        profile = None if cells.profile is None else mean(cells.profile)
        return Covariate.of_numbers(name, mean(cells.numbers))._replace(
            is_usual=cells.is_usual, profile=profile
        )
    levels = sorted({*cells.text.tolist()}, key=lambda level: (-weight[cells.text == level].sum(), level))
    shares = mean(cells.text[:, None] == np.array(levels[: names.MOST_VARYING_LEVELS])[None])
    text = np.array([" + ".join(own) for own in counts])
    return Covariate(name, text, None, is_usual=cells.is_usual, profile=shares / LEAST_SHARE)


def _means(
    values: NDArray, owner: NDArray[np.integer], subjects: int, weight: Floats | None = None
) -> Floats:
    """Average `values` [items, ...] by their `owner`, passing over NaN. A subject with none gets NaN."""
    if values.ndim > 1:
        return np.column_stack([_means(part, owner, subjects, weight) for part in values.T])
    counted = np.isfinite(values) * (1.0 if weight is None else weight)
    with np.errstate(invalid="ignore"):
        sums = np.bincount(owner, counted * np.nan_to_num(values), subjects)
        return (sums / np.bincount(owner, counted, subjects)).round(6)


def _of_recordings(corpus: Corpus) -> Iterator[Covariate]:
    owner, facts, count = corpus.recording_owners(), corpus.recording_facts, len(corpus.subjects.ids)
    yield Covariate.of_numbers(AMOUNTS[0], np.bincount(corpus.subject).astype(float), Kind.AMOUNT)
    if len(owner) < len(corpus.subject):
        yield Covariate.of_numbers(AMOUNTS[1], np.bincount(owner).astype(float), Kind.AMOUNT)
    if "seconds" in facts:
        seconds = _means(np.array(facts["seconds"]), owner, count)
        yield Covariate.of_numbers(AMOUNTS[2], seconds.round(3), Kind.AMOUNT)
    if "sample_rate" in facts:
        rate = _means(np.array(facts["sample_rate"]), owner, count)
        profile = rate[:, None] / LEAST_SAMPLE_RATE
        yield Covariate.of_numbers(SAMPLE_RATE, rate, Kind.EQUIPMENT)._replace(profile=profile)
    if measured := measures(corpus):
        yield from _of_conditions(measured, owner, corpus.subjects.class_numbers)


def _of_conditions(
    measured: Mapping[str, NDArray], owner: NDArray[np.integer], truth: NDArray[np.integer]
) -> Iterator[Covariate]:
    pauses = has_pauses(measured)
    can_pause = np.bincount(owner, pauses) > 0
    # Noise that drowns all of one class's pauses must not pass for a vowel, so one class with pauses will do.
    is_checked = (np.bincount(truth, can_pause) >= np.bincount(truth) / 2).any()
    for each in CONDITIONS:
        parts, is_of_noise = [measured[each.key]], each.key in ("noise_floor", "snr")
        parts += [measured["noise_spectrum"]] * (each.name == NOISE_FLOOR)
        counted = (pauses | ~can_pause[owner]) * 1.0 if is_of_noise else None
        means = _means(np.column_stack(parts), owner, len(truth), counted)
        covariate = Covariate.of_numbers(
            each.name, means[:, 0], Kind.EQUIPMENT if each.is_equipment else Kind.VOICE
        )
        yield covariate._replace(
            profile=means / each.least, left_out=NO_PAUSES * (is_of_noise and not is_checked)
        )
    codecs = np.unique(measured[CODEC])
    shares = _means(measured[CODEC][:, None] == codecs[None], owner, len(truth))
    # Audio that was compressed and then saved as WAV shows only in its holes.
    traces = np.column_stack([measured["holes"] / LEAST_HOLES, np.log(measured["bit_rate"]) / LEAST_BIT_RATE])
    profile = np.hstack([shares / LEAST_SHARE, _means(traces, owner, len(truth))])
    yield Covariate(CODEC, codecs[shares.argmax(1)], None, kind=Kind.EQUIPMENT, profile=profile)


def _why_left_out(covariate: Covariate, subjects: Subjects) -> str:
    """A score or a subtype tells the class because it follows from the condition. That is no confound."""
    truth = subjects.class_numbers
    values = [set(covariate.text[truth == label].tolist()) - {""} for label in np.unique(truth)]
    fewest, most = min(values, key=len), max(values, key=len)
    if not fewest:
        return "not recorded in every class"
    if covariate.numbers is None and covariate.profile is None and not covariate.groups():
        return "different for every subject"
    fixed = label_key(min(fewest))
    is_absence = bool(_ABSENCE.fullmatch(fixed)) or fixed in map(label_key, subjects.classes)
    # An onset's site is a subtype, and a diagnosis's site is a place.
    if covariate.is_usual and not (names.is_subtype(covariate.name) and is_absence):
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
