"""What carries the effect: the features in which the classes differ, and those that track the score."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from gbvvc_jax.confounds.covariate import FEWEST_SHOWN
from gbvvc_jax.evaluation.findings import findings_of
from gbvvc_jax.evaluation.types import Effect, Effects, Estimate
from gbvvc_jax.report.blocks import (
    COLOURS,
    GUIDE,
    Axes,
    Block,
    Cell,
    Number,
    Panel,
    Plot,
    Section,
    Table,
    Text,
    p_value,
)
from gbvvc_jax.report.names import named, quoted
from gbvvc_jax.report.study import Study
from gbvvc_jax.support.text import counted

TITLE = "What carries the effect"
MOST_PLOTTED = 10
MOST_LISTED = 200  # results.json has the rest
LONGEST_NAME = 44  # characters in a plot
NOTHING_NAMEABLE = (
    "The dimensions of a pretrained encoder have no names that say what they measure: to see which clinical "
    "measures differ, install the extra gbvvc-jax[clinical] and add them to the features, as in "
    "--config.features.set=wav2vec2,whisper,clinical."
)
UNFIT = f"the same for everybody, or fewer than {FEWEST_SHOWN} subjects of a group have a value"


def section(study: Study) -> Section:
    """Say which nameable features differ between the positive class and the rest, and by how much."""
    if not (effects := study.evaluation.effects):
        return Section(TITLE, [])
    if not effects.features:
        return Section(TITLE, [Text(NOTHING_NAMEABLE)])
    if not effects.compared:
        return Section(TITLE, [Text(f"No feature can be compared between the classes: each is {UNFIT}.")])
    compared = effects.features[: effects.compared]
    blocks: list[Block] = [_summary(study, effects), _caution(study), _plot(study, compared)]
    return Section(TITLE, [*blocks, *_tables(study, effects)])


def _is_clear(estimate: Estimate | None) -> bool:
    return estimate is not None and (estimate.low > 0 or estimate.high < 0)


def _summary(study: Study, effects: Effects) -> Text:
    differing = [each.name for each in effects.features if _is_clear(each.cliffs_delta)]
    groups = f"between class {quoted([study.evaluation.overview.positive])} and the other subjects"
    among = f"Of {counted(effects.compared, 'feature')} compared"
    text = (
        f"{among}, {len(differing):,} differ{'s' * (len(differing) == 1)} {groups}: {quoted(differing, 3)}."
        if differing
        else f"{among}, none differs clearly {groups}. That does not show that the classes are alike."
    )
    if any(each.score_correlation for each in effects.features):
        tracking = sum(_is_clear(each.score_correlation) for each in effects.features)
        text += f" Within the classes, {tracking or 'none'} clearly track{'s' * (tracking < 2)} the score."
    text += (
        f" Intervals and p-values are corrected for all {effects.compared:,} by Bonferroni's method, so the "
        "95% confidence holds for all intervals of one kind at once."
    ) * (effects.compared > 1)
    if unfit := len(effects.features) - effects.compared:
        text += f" Not compared: {counted(unfit, 'feature')}. Each is {UNFIT}."
    return Text(text)


def _caution(study: Study) -> Text:
    text = (
        "A difference is not a cause, and need not come from the condition: it may come from age, sex or "
        "equipment. These figures are adjusted for none of them."
    )
    if differing := findings_of(study.evaluation).differing:
        text += f" Here the classes also differ in {quoted(differing)}."
    return Text(text, warning=bool(differing))


def _plot(study: Study, compared: Sequence[Effect]) -> Plot:
    sizes = [(each.name, each.cliffs_delta) for each in compared[:MOST_PLOTTED] if each.cliffs_delta]
    tracking = [(each.name, each.score_correlation) for each in compared if each.score_correlation]
    # By the end that is nearer to 0, so that a feature which few subjects have does not lead by chance.
    tracking.sort(key=lambda line: -max(line[1].low, -line[1].high))
    panels = [
        Panel(name, partial(_forest, lines, title, axis), 0.9 + 0.36 * len(lines))
        for name, lines, title, axis in (
            ("size", sizes, "Differences between the classes", "Effect size (Cliff's delta)"),
            ("score", tracking[:MOST_PLOTTED], "Tracking the score", "Correlation within classes"),
        )
        if lines
    ]
    caption = (
        "The clearest of each kind, with corrected intervals. A filled mark's interval leaves out 0. The "
        "effect size is 1 if every positive subject has a higher value than every other, and -1 if a lower "
        "one. The correlation is Spearman's, with the held-out score of the "
        f"{named(study.evaluation.protocol.headline)}. It is taken within classes, since any two things that "
        "differ by class correlate, and it does not show that the detector relies on the feature. The "
        "leading values are likely to be too large, since they were picked for being large."
    )
    return Plot("effects", caption, panels)


def _forest(lines: Sequence[tuple[str, Estimate]], title: str, axis: str, axes: Axes) -> None:
    """Each name stands above its interval, which leaves both the whole width of a phone."""
    for height, (name, estimate) in enumerate(lines):
        colour = COLOURS[0] if _is_clear(estimate) else "0.4"
        face = colour if _is_clear(estimate) else "white"
        axes.plot([estimate.low, estimate.high], [height, height], color=colour)
        axes.plot(estimate.value, height, "o", markersize=5, color=colour, markerfacecolor=face)
        behind = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axes.text(-1.03, height - 0.3, _shortened(name), bbox=behind, clip_on=True, zorder=1)
    axes.axvline(0, **GUIDE)
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(-1.05, 1.05), ylim=(len(lines) - 0.6, -0.8), xticks=[-1, -0.5, 0, 0.5, 1], yticks=[])
    axes.set(title=title, xlabel=axis)


def _shortened(name: str) -> str:
    """Long names often differ only at their ends."""
    name, half = " ".join(name.split()), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _tables(study: Study, effects: Effects) -> list[Table]:
    def line(effect: Effect) -> list[Cell]:
        return [
            effect.name,
            f"{effect.positives:,} / {effect.others:,}",
            *_in_own_units(effect, study.public),
            Number.of(effect.cliffs_delta, ".2f"),
            p_value(effect.p_corrected),
            Number.of(effect.score_correlation, ".2f"),
        ]

    header = ["Feature", "Subjects", "Typical positive", "Typical other", "Difference", "Effect size"]
    header += ["Corrected p", "Tracks score"]
    lines = [*map(line, effects.features[:MOST_LISTED])]
    first = lines[: min(effects.compared, MOST_PLOTTED)]
    caption = (
        "The clearest differences, in each feature's own units. A subject's value is the mean of their rows, "
        "and “Subjects” counts the positive and the other subjects who have one. A typical value is the mean "
        "of a group's middle 60%. The difference is the median over all pairs of a positive and another "
        "subject, and p is by Mann and Whitney's test. The last column is the correlation within classes. A "
        "dash means too few subjects or too little variation"
    )
    withheld = ", or a difference that is withheld, since most of a group share one value and it would give "
    caption += f"{withheld}a subject's value away." if study.public else "."
    tables = [Table("effects", caption, header, first)]
    if len(lines) > len(first):
        total = len(effects.features)
        caption = f"The same for all {total:,} features."
        if total > len(lines):
            caption = (
                f"The same for the first {len(lines)} features. The run's results.json has all {total:,}."
            )
        tables.append(Table("effects_all", caption, header, lines, folded=True))
    return tables


def _in_own_units(effect: Effect, public: bool) -> list[Number]:
    """Round to the precision that the interval allows, in the exported table too, so no value is exact."""
    first, second, difference = effect.typical_positive, effect.typical_other, effect.difference
    if first is None or second is None:
        return [Number(None)] * 3
    if public and effect.mostly_tied:
        difference = None
    largest = max(abs(first), abs(second), *map(abs, vars(difference).values() if difference else ())) or 1
    width = difference.high - difference.low if difference else 0
    digits = 1 - math.floor(math.log10(width or largest / 10))
    style = f".{max(digits, 0)}f"
    if not -4 <= digits <= 5:
        style = f".{min(max(digits + math.floor(math.log10(largest)), 1), 6)}e"

    def rounded(value: float, to_whole: Callable[[float], int] = round) -> float:
        return round(to_whole(round(value * 10.0**digits, 4)) / 10.0**digits, digits)

    typical = [Number(rounded(first), style), Number(rounded(second), style)]
    if not difference:
        return [*typical, Number(None)]
    ends = rounded(difference.low, math.floor), rounded(difference.high, math.ceil)
    return [*typical, Number(rounded(difference.value), style, *ends)]
