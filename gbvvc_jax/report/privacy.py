"""Privacy figures as sentences, tables and plots, for a run's report and for the audit's own page."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gbvvc_jax.report.blocks import COLOURS, Block, Cell, Finding, Number, Plot, Section, Table, Text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = Mapping[str, Any]

TITLES = {
    **{"input": "Input features", "icm": "ICM", "ism": "ISM", "dam": "DAM", "embeddings": "Embeddings"},
    **{"clear": "Clear", "against_clear": "Protected, enrolled clear", "protected": "Protected"},
}
QUESTION = "Can a speaker be recognized from the embeddings?"
HOW_TO_READ = (
    "An attacker enrols a speaker on half of her recordings, and decides whether a row (one second of audio) "
    "or a whole recording from the other half is hers. An equal error rate (EER) of 50% and a min Cllr of 1 "
    "are guessing, and 0 is certainty. Linkability runs from 0 to 1, and lies above 0 by chance alone when "
    "trials are few. Each figure is that of the attacker who does best on it; the 95% intervals resample "
    "speakers."
)
NO_GUARANTEE = (
    "These attackers give a lower bound on the risk. One with more speech, or a better model, will do "
    "better. No figure here makes an embedding anonymous."
)
HOW_INVERTED = (
    "An attacker holds clear and protected recordings of other speakers, and rotates the protected "
    "embeddings back: Procrustes with pairs of recordings, Wasserstein-Procrustes without. Regression "
    "uses pairs, and may also stretch. An oracle "
    "fits on the tested recordings themselves, so it succeeds on noise too when they are few. ACC is how "
    "often the nearest inverted recording has the clear one's speaker."
)
NEAR_GUESSING, EASY = 0.45, 0.15  # EER
DOUBTFUL, LINKED = 0.3, 0.5  # linkability, which can show a leak that the EER misses


def verdict(errors: Sequence[Sequence[float]], links: Sequence[Sequence[float]]) -> str:
    """From the EER and the linkability of each kind of trial, as value, low and high."""
    if any(value <= EASY for value, *_ in errors):
        return "Yes, easily."
    if any(high < NEAR_GUESSING for *_, high in errors) or any(low > LINKED for _, low, _ in links):
        return "Yes, in part."
    if any(low < NEAR_GUESSING for _, low, _ in errors) or any(value > DOUBTFUL for value, *_ in links):
        return "It cannot be ruled out."
    return "Hardly, by these attackers."


def privacy_finding(results: Figures) -> Finding:
    """Of the last set of embeddings, beside the first."""
    (first, before), *_, (last, figures) = [*results["privacy"].items()] * 2
    if figures["reason"]:
        return Finding(QUESTION, f"Not measured, so assume that she can: {figures['reason']}.", "warning")
    kinds = [kind for kind in figures["trials"].values() if kind]
    errors, links = ([(kind[name], *kind["intervals"][name]) for kind in kinds] for name in ("eer", "d_sys"))
    found, linked = verdict(errors, links), max(links)[0]
    answer = (
        f"{found} On {'DAM' if last == 'dam' else 'these'} embeddings the strongest attacker errs on "
        f"{_number(figures['trials']['second_to_speaker'], 'eer')} of single rows"
        + (
            f" and {figures['eer_recording']:.1%} of whole recordings"
            if figures["eer_recording"] is not None
            else ""
        )
        + f", where 50% is guessing; linkability reaches {linked:.2f}."
    )
    if pooled := figures["trials"].get("speaker_to_speaker"):
        answer += f" If she can average half of a speaker's recordings, she errs on {pooled['eer']:.1%}."
    if first != last and not before["reason"]:
        source = "input features" if first == "input" else "clear embeddings"
        answer += f" On the {source} she errs on {before['eer']:.1%} of rows."
    return Finding(QUESTION, answer, "good" if found.startswith("Hardly") else "warning")


def privacy_sections(results: Figures) -> list[Section]:
    sets = {TITLES[name]: figures for name, figures in results["privacy"].items()}
    blocks = [*verification_blocks(sets, "privacy"), *_bottleneck(results.get("bottleneck"))]
    return [Section("Speaker privacy", [*blocks, Text(NO_GUARANTEE, warning=True)])]


def verification_blocks(sets: Mapping[str, Figures], prefix: str) -> list[Block]:
    """Audits side by side, by title."""
    measured = {title: figures for title, figures in sets.items() if not figures["reason"]}
    blocks: list[Block] = [Text(note, warning=True) for note in not_measured(sets)]
    if not measured:
        return blocks
    seconds = {title: figures["trials"]["second_to_speaker"] for title, figures in measured.items()}
    attackers: list[list[Cell]] = [
        [title, kind.replace("second", "row").replace("_", " "), name.replace("_", " ")]
        + [_number(own, metric) for metric in ("eer", "rocch_eer", "min_cllr", "d_sys")]
        for title, figures in measured.items()
        for kind, trials in figures["trials"].items()
        for name, own in (trials["attackers"] if trials else {}).items()
    ]
    header = ("Embeddings", "Trials", "Attacker", "EER", "Convex-hull EER", "Min Cllr", "Linkability")
    return [
        *blocks,
        Text(HOW_TO_READ),
        Table(f"{prefix}_verification", who(measured), ("", *measured), side_by_side(measured)),
        Plot(
            f"{prefix}_scores",
            "Scores of single rows against enrolled speakers, by the attacker with the lowest EER. "
            "The less the two curves overlap, the more is revealed. The outer steps hold the tails.",
            lambda figure: draw_scores(figure, seconds),
            (9.0, 2.6),
        ),
        Table(f"{prefix}_attackers", "Every attacker on every kind of trial", header, attackers, folded=True),
    ]


def not_measured(sets: Mapping[str, Figures]) -> list[str]:
    titles: dict[str, list[str]] = {}
    for title, figures in sets.items():
        titles.setdefault(figures["reason"], []).append(title)
    return [f"{', '.join(own)}: not measured: {reason}." for reason, own in titles.items() if reason]


def who(measured: Mapping[str, Figures]) -> str:
    figures = [*measured.values()][-1]
    trials, within = figures["trials"]["second_to_speaker"], figures.get("within")
    return (
        f"{figures['speakers']:,} speakers{f', compared within one {within}' if within else ''}: "
        f"{trials['mated']:,} mated and {trials['non_mated']:,} non-mated trials of rows against speakers."
    ) + (f" {untested:,} more could not be tested." if (untested := figures["untested_speakers"]) else "")


def side_by_side(measured: Mapping[str, Figures]) -> list[list[Cell]]:
    """A line for each figure, with a cell for each audit."""
    audits = [figures["trials"] for figures in measured.values()]
    chance = audits[-1]["second_to_speaker"]["chance"]
    lines = [
        ("EER, a row", "second_to_speaker", "eer"),
        ("EER, a recording", "recording_to_speaker", "eer"),
        ("EER, half of her recordings averaged", "speaker_to_speaker", "eer"),
        ("EER, row against row", "second_to_second", "eer"),
        ("EER, recording against recording", "recording_to_recording", "eer"),
        ("Linkability, a row", "second_to_speaker", "d_sys"),
        ("Linkability, a recording", "recording_to_speaker", "d_sys"),
        ("Min Cllr, a row", "second_to_speaker", "min_cllr"),
        *(
            (f"Top {k}, a row (chance {chance[f'top_{k}']:.0%})", "second_to_speaker", f"top_{k}")
            for k in (1, 5)
            if chance[f"top_{k}"] < 0.5 or k == 1
        ),
    ]
    rows: list[list[Cell]] = [
        [title, *(_number(trials[kind], metric) for trials in audits)]
        for title, kind, metric in lines
        if kind in audits[-1]
    ]
    return [
        *rows,
        ["Speakers with an EER up to 25%", *(own["linkable_speakers"] for own in measured.values())],
    ]


def inversion_rows(inversion: Figures) -> list[list[Cell]]:
    names = {
        "none": "No inversion",
        "regression": "Linear regression",
        "procrustes": "Procrustes",
        "wasserstein_procrustes": "Wasserstein-Procrustes",
    }
    names |= {f"{attack}_oracle": f"{name}, oracle" for attack, name in names.items()}
    return [
        [names[name], _number(own, "acc"), _number(own, "eer")] for name, own in inversion["attacks"].items()
    ]


def inversion_blocks(inversion: Figures, prefix: str) -> list[Block]:
    if inversion["reason"]:
        return [Text(f"Inversion was not measured: {inversion['reason']}.", warning=True)]
    caption = (
        f"{inversion['recordings']:,} recordings of {inversion['speakers']:,} speakers. "
        f"ACC by chance is {inversion['chance_acc']:.1%}."
    )
    return [
        Text(HOW_INVERTED),
        Table(f"{prefix}_inversion", caption, ("Attack", "ACC", "EER"), inversion_rows(inversion)),
    ]


def _number(figures: Figures | None, metric: str) -> Number:
    style = ".2f" if metric in ("d_sys", "min_cllr") else ".1%"
    if not figures:
        return Number(None)
    return Number(figures[metric], style, *(figures.get("intervals", {}).get(metric) or ()))


def _bottleneck(given: Figures | None) -> Sequence[Block]:
    if not given:
        return []
    text = "The embedding passes a bottleneck of width {width}"
    if given["kind"] == "vq":
        text += " and becomes one of {codes} codes"
        text += ", of which {codes_used:.0f} are used (perplexity {perplexity:.1f})" * bool(
            given["codes_used"]
        )
    if given["kind"] != "laplace":
        return [Text(f"{text.format(**given)}. That gives no formal guarantee.")]
    text += (
        " with Laplace noise: local differential privacy of ε = {epsilon_per_row:,g} for one row. "
        "Over the {most_rows:,} rows of the subject with most, that adds up to ε = {epsilon_per_subject:,g}, "
        "or to {epsilon_per_subject_advanced:,g} with δ = {delta:g}. An ε above about 10 promises next to "
        "nothing. It covers neither the number of her rows nor the model's weights."
    )
    return [Text(text.format(**given))]


def draw_scores(figure: "Figure", sets: Mapping[str, Figures]) -> None:
    panels = figure.subplots(1, len(sets), squeeze=False)[0]
    for axes, (title, trials) in zip(panels, sets.items(), strict=True):
        shares = trials["histogram"]
        for kind, label, colour in (
            ("non_mated", "Others", COLOURS[0]),
            ("mated", "Same speaker", COLOURS[1]),
        ):
            axes.stairs(shares[kind], shares["edges"], fill=True, alpha=0.45, color=colour, label=label)
        axes.set(title=f"{title}: EER {trials['eer']:.1%}", yticks=[], xlabel="Score, in deviations")
    panels[0].set_ylabel("Share of trials")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
