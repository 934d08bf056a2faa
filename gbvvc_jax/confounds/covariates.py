"""Collecting a corpus's covariates: the user's columns, how much was recorded, and how it was recorded."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.columns import AMOUNTS, parse_numbers
from gbvvc_jax.confounds.conditions import CODEC, CONDITIONS, MEASURED, NOISE_FLOOR, has_pauses, measures
from gbvvc_jax.confounds.covariate import MOST_LEVELS, SAMPLE_RATE, Covariate, Kind
from gbvvc_jax.corpus import dates, names
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.support.numbers import Floats

# The least differences between the classes that matter, beside those in `CONDITIONS`.
LEAST_SHARE, LEAST_HOLES, LEAST_BIT_RATE, LEAST_YEARS, LEAST_SAMPLE_RATE = 0.05, 0.05, 0.25, 1e-3, 100
_WITH_UNIT = re.compile(r"([\d.]+) ?([^\W\d]+\.?|%)")


def covariates(corpus: Corpus) -> list[Covariate]:
    """Collect what is known of a corpus's subjects. No class is looked at."""
    subjects = corpus.subjects
    columns = {name: of_cells(name, cells) for name, cells in subjects.covariates.items()}
    columns |= {name: _of_counts(name, counts) for name, counts in subjects.varying.items()}
    return [*columns.values(), *(_beside(each, columns) for each in _of_recordings(corpus))]


def _beside(measured: Covariate, columns: Collection[str]) -> Covariate:
    """A user's column may be called `level` or `codec` too."""
    return measured._replace(name=measured.name + MEASURED) if measured.name in columns else measured


def of_cells(name: str, cells: Sequence[str]) -> Covariate:
    """Read the `cells` of the column called `name` as dates, numbers or categories."""
    text, numbers = np.array(cells), parse_numbers(cells)
    is_usual = names.is_usual_confound(name) or names.is_date(name)
    if np.isfinite(numbers).mean() < 0.5 and (readings := dates.years(cells)).size:
        profile = readings / LEAST_YEARS if readings.shape[1] > 1 else None
        return Covariate.of_numbers(name, readings[:, 0])._replace(is_usual=True, profile=profile)
    split = [_WITH_UNIT.fullmatch(cell) for cell in cells]
    if len({match[2].lower() for match in split if match}) == 1:  # such as 61 years
        numbers = parse_numbers(
            [match[1] if match else cell for match, cell in zip(split, cells, strict=True)]
        )
    is_number = np.isfinite(numbers).sum() >= 0.8 * (text != "").sum()  # the rest is like "not asked"
    is_number |= (
        len({*text[np.isnan(numbers)]} - {""}) <= 2 and len({*numbers[np.isfinite(numbers)]}) > MOST_LEVELS
    )
    if is_number and not (names.is_site_or_device(name) and not np.nansum(numbers % 1)):
        return Covariate(name, np.where(np.isnan(numbers), "", text), numbers, is_usual=is_usual)
    return Covariate(name, text, None, is_usual=is_usual)


def _of_counts(name: str, counts: Sequence[Mapping[str, int]]) -> Covariate:
    """Sum a column that varies within subjects up by its mean, or by the share of each value."""
    owner = np.repeat(np.arange(len(counts)), [*map(len, counts)])
    weight = np.array([count for own in counts for count in own.values()], float)
    cells = of_cells(name, [cell for own in counts for cell in own])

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
    return Covariate(
        name, text, None, is_usual=cells.is_usual, profile=shares / min(LEAST_SHARE, 0.5 / len(levels))
    )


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
        yield from _of_conditions(measured, owner, count)


def _of_conditions(
    measured: Mapping[str, NDArray], owner: NDArray[np.integer], subjects: int
) -> Iterator[Covariate]:
    pauses = has_pauses(measured)
    can_pause = np.bincount(owner, pauses) > 0
    for each in CONDITIONS:
        parts, is_of_noise = [measured[each.key]], each.key in ("noise_floor", "snr")
        parts += [measured["noise_spectrum"]] * (each.name == NOISE_FLOOR)
        counted = (pauses | ~can_pause[owner]) * 1.0 if is_of_noise else None
        means = _means(np.column_stack(parts), owner, subjects, counted)
        covariate = Covariate.of_numbers(
            each.name, means[:, 0], Kind.EQUIPMENT if each.is_equipment else Kind.VOICE
        )
        yield covariate._replace(
            profile=means / each.least,
            has_pauses=can_pause if is_of_noise else None,
            is_bound=np.bincount(owner, measured["steady"] > 0) == 0 if each.name == NOISE_FLOOR else None,
        )
    codecs = np.unique(measured[CODEC])
    shares = _means(measured[CODEC][:, None] == codecs[None], owner, subjects)
    # Audio that was compressed and then saved as WAV shows only in its holes.
    traces = np.column_stack([measured["holes"] / LEAST_HOLES, np.log(measured["bit_rate"]) / LEAST_BIT_RATE])
    profile = np.hstack([shares / LEAST_SHARE, _means(traces, owner, subjects)])
    yield Covariate(CODEC, codecs[shares.argmax(1)], None, kind=Kind.EQUIPMENT, profile=profile)
