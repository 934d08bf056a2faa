"""Privacy figures as sentences, tables and plots, for a run's report and for the audit's own page."""

from collections.abc import Mapping
from functools import partial

from gbvvc_jax.privacy.findings import Recognition, recognition_in
from gbvvc_jax.privacy.types import (
    INPUT,
    POOLED,
    RECORDING,
    ROW,
    BottleneckFigures,
    Budget,
    CodeUse,
    Histogram,
    Inversion,
    NotMeasured,
    PrivacyAudit,
)
from gbvvc_jax.report.answers import TOO_EARLY
from gbvvc_jax.report.blocks import (
    COLOURS,
    Answer,
    Axes,
    Block,
    Cell,
    Number,
    Panel,
    Plot,
    Table,
    Text,
    legend_below,
)
from gbvvc_jax.report.names import heading, named

SETS = {
    INPUT: "Input features",
    "embeddings": "Embeddings",
    "clear": "Clear",
    "against_clear": "Protected, enrolled clear",
    "protected": "Protected",
}
TRIALS = {
    ROW: "a row",
    RECORDING: "a recording",
    POOLED: "half of the recordings averaged",
    "second_to_second": "row against row",
    "recording_to_recording": "recording against recording",
}
STYLES = {"eer": ".1%", "rocch_eer": ".1%", "min_cllr": ".2f", "d_sys": ".2f"}
RECOGNITION = {
    Recognition.EASILY: "Yes, easily.",
    Recognition.IN_PART: "Yes, in part.",
    Recognition.NOT_RULED_OUT: "It cannot be ruled out.",
    Recognition.HARDLY: "Hardly, by these attackers.",
    Recognition.NOT_MEASURED: "Not measured, so assume that they can.",
}
HOW_TO_READ = (
    "An attacker knows half of a speaker's recordings, and decides whether a row or a whole recording from "
    "the other half is that speaker's. The equal error rate (EER) is how often the attacker errs when "
    "misses and false alarms are equally common: 50% is guessing. Min Cllr is 1 for guessing and 0 for "
    "certainty. Linkability runs from 0 to 1, and lies above 0 by chance alone when trials are few. Top 1 "
    "is how often the right speaker is the attacker's first choice. Each figure is that of the attacker "
    "who does best on it, and the 95% intervals resample speakers."
)
NO_GUARANTEE = (
    "These attackers give a lower bound on the risk. One with more speech, or a better model, will do "
    "better. No figure here makes an embedding anonymous."
)
HOW_INVERTED = (
    "An attacker holds clear and protected recordings of other speakers, and rotates the protected "
    "embeddings back: Procrustes with pairs of recordings, Wasserstein-Procrustes without. Regression "
    "uses pairs, and may also stretch. An oracle fits on the tested recordings themselves, so it succeeds on "
    "noise too when they are few. Accuracy is how often the nearest inverted recording has the right speaker."
)
INVERSIONS = {
    "none": "No inversion",
    "regression": "Linear regression",
    "procrustes": "Procrustes",
    "procrustes_oracle": "Procrustes, oracle",
    "wasserstein_procrustes": "Wasserstein-Procrustes",
    "wasserstein_procrustes_oracle": "Wasserstein-Procrustes, oracle",
}


def set_titles(audit: PrivacyAudit) -> dict[str, str]:
    """Name each set of embeddings, by its key."""
    return SETS | {role.key: heading(role) for role in audit.roles}


def recognition_answer(question: str, found: Recognition, reasons: str) -> Answer:
    """Answer whether speakers are recognized. Only "hardly" is good news."""
    return Answer(question, RECOGNITION[found], reasons, "good" if found is Recognition.HARDLY else "warning")


def why_not(figures: NotMeasured) -> str:
    """Give the reason why something was not measured, as a sentence."""
    return f"{figures.reason[0].upper()}{figures.reason[1:]}."


def privacy_answer(audit: PrivacyAudit, is_partial: bool = False) -> Answer:
    """Judge the last set of embeddings, beside the first. A run that `is_partial` gets no verdict."""
    question = f"Can {'unseen ' * bool(audit.roles)}speakers be recognized from the embeddings?"
    keys = list(audit.sets)
    if isinstance(figures := audit.sets[keys[-1]], NotMeasured):
        return recognition_answer(question, Recognition.NOT_MEASURED, why_not(figures))
    whose = f"the embeddings of the {named(audit.roles[-1])}" if audit.roles else "these embeddings"
    recordings, pooled = figures.trials[RECORDING], figures.trials.get(POOLED)
    linkability = max(kind.d_sys.value for kind in figures.trials.values() if kind)
    reasons = [
        f"On {whose}, the strongest attacker errs on {Number.of(figures.rows.eer, '.1%')} of single rows"
        + (f" and {recordings.eer.value:.1%} of whole recordings" if recordings else "")
        + f", where 50% is guessing. Linkability, from 0 to 1, reaches {linkability:.2f}."
    ]
    if pooled:
        reasons.append(
            f"Averaging half of a speaker's recordings, the attacker errs on {pooled.eer.value:.1%}."
        )
    reasons.append("The answer goes by the worst case.")
    if len(keys) > 1 and (before := audit.measured.get(keys[0])):
        source = "input features" if keys[0] == INPUT else "clear embeddings"
        reasons.append(f"On the {source}, it errs on {before.rows.eer.value:.1%} of rows.")
    if is_partial:
        return Answer(question, TOO_EARLY, " ".join(reasons), "warning")
    return recognition_answer(question, recognition_in(figures), " ".join(reasons))


def privacy_blocks(audit: PrivacyAudit, bottleneck: BottleneckFigures | None) -> list[Block]:
    """Set the sets of embeddings side by side, and say what a bottleneck guarantees."""
    titles = set_titles(audit)
    blocks: list[Block] = [Text(note, warning=True) for note in not_measured(audit.sets, titles)]
    if audit.measured:
        panels = [
            scores_panel(key, titles[key], own.rows.eer.value, own.rows.histogram)
            for key, own in audit.measured.items()
        ]
        caption = (
            "Scores of single rows against known speakers, by the attacker with the lowest EER. "
            "The less the two curves overlap, the more is revealed. The outer steps hold the tails."
        )
        plot = Plot("privacy_scores", caption, panels)
        blocks += [Text(HOW_TO_READ), verification_table(audit, titles), plot, _attackers(audit)]
    return [*blocks, *([_bottleneck(bottleneck)] if bottleneck else []), Text(NO_GUARANTEE, warning=True)]


def not_measured(sets: Mapping[str, object], titles: Mapping[str, str]) -> list[str]:
    """Write a sentence for each reason why some of the `sets` have no figures."""
    by_reason: dict[str, list[str]] = {}
    for key, figures in sets.items():
        if isinstance(figures, NotMeasured):
            by_reason.setdefault(figures.reason, []).append(titles.get(key, key))
    return [f"{', '.join(own)}: not measured: {reason}." for reason, own in by_reason.items()]


def verification_table(audit: PrivacyAudit, titles: Mapping[str, str]) -> Table:
    """Lay out a line for each figure, and a column under its title for each set that was measured."""
    sets = list(audit.measured.values())
    last = sets[-1]
    lines = [
        *((f"EER, {TRIALS[kind]}", kind, "eer") for kind in last.trials),
        *((f"Linkability, {TRIALS[kind]}", kind, "d_sys") for kind in (ROW, RECORDING)),
        ("Min Cllr, a row", ROW, "min_cllr"),
        *(
            (f"{top.replace('top_', 'Top ')}, a row (chance {chance:.0%})", ROW, top)
            for top, chance in last.rows.chance.items()
            if chance < 0.5 or top == "top_1"
        ),
    ]
    rows: list[list[Cell]] = [
        [
            title,
            *(Number.of(getattr(own.trials[kind], metric, None), STYLES.get(metric, ".1%")) for own in sets),
        ]
        for title, kind, metric in lines
    ]
    rows.append(["Speakers with an EER up to 25%", *(own.linkable_speakers for own in sets)])
    caption = (
        f"{last.speakers:,} speakers{f', compared within one {audit.within}' if audit.within else ''}: "
        f"{last.rows.mated:,} trials of rows against their own speaker, and {last.rows.non_mated:,} against "
        "others."
    )
    caption += f" {last.untested_speakers:,} more could not be tested." * bool(last.untested_speakers)
    return Table("privacy_verification", caption, ("", *(titles[key] for key in audit.measured)), rows)


def inversion_table(inversion: Inversion | NotMeasured, name: str, lead: str = "") -> Table | Text:
    """Lay out the inversion attacks as the table `name`, with `lead` at the start of its caption."""
    if isinstance(inversion, NotMeasured):
        return Text(f"{lead}Inversion was not measured: {inversion.reason}.", warning=True)
    caption = (
        f"{lead}Inverting {inversion.recordings:,} recordings of {inversion.speakers:,} speakers. "
        f"Accuracy by chance is {inversion.chance_acc:.1%}."
    )
    rows: list[list[Cell]] = [
        [INVERSIONS[attack], Number.of(own.acc, ".1%"), Number.of(own.eer, ".1%")]
        for attack, own in inversion.attacks.items()
    ]
    return Table(name, caption, ("Attack", "Accuracy", "EER"), rows)


def scores_panel(name: str, title: str, eer: float, shares: Histogram) -> Panel:
    """Draw how far same-speaker trials score above the others."""
    return Panel(name, partial(_draw_scores, f"{title}: EER {eer:.1%}", shares), 2.4)


def _draw_scores(title: str, shares: Histogram, axes: Axes) -> None:
    axes.stairs(
        shares.non_mated, shares.edges, fill=True, alpha=0.45, color=COLOURS[0], label="Other speaker"
    )
    axes.stairs(shares.mated, shares.edges, fill=True, alpha=0.45, color=COLOURS[1], label="Same speaker")
    axes.set(title=title, yticks=[], xlabel="Score, in deviations", ylabel="Share of trials")
    legend_below(axes, 2)


def _attackers(audit: PrivacyAudit) -> Table:
    rows: list[list[Cell]] = [
        [set_titles(audit)[key], TRIALS[kind], name.replace("_", " ")]
        + [Number(getattr(own, metric), style) for metric, style in STYLES.items()]
        for key, figures in audit.measured.items()
        for kind, trials in figures.trials.items()
        for name, own in (trials.attackers if trials else {}).items()
    ]
    header = ("Embeddings", "Trials", "Attacker", "EER", "Convex-hull EER", "Min Cllr", "Linkability")
    return Table("privacy_attackers", "Every attacker on every kind of trial", header, rows, folded=True)


def _bottleneck(bottleneck: BottleneckFigures) -> Text:
    text, own = f"The embedding passes a bottleneck of width {bottleneck.width}", bottleneck.details
    if isinstance(own, Budget):
        return Text(
            f"{text} with Laplace noise: local differential privacy of ε = {own.epsilon_per_row:,g} for one "
            f"row. Over the {own.most_rows:,} rows of the subject with most, that adds up to "
            f"ε = {own.epsilon_per_subject:,g}, or to {own.epsilon_per_subject_advanced:,g} with "
            f"δ = {own.delta:g}. An ε above about 10 promises next to nothing. It covers neither the number "
            "of a subject's rows nor the model's weights."
        )
    if isinstance(own, CodeUse):
        text += f" and becomes one of {own.codes} codes"
        if own.codes_used:
            text += f", of which {own.codes_used:.0f} are used (perplexity {own.perplexity:.1f})"
    return Text(f"{text}. That gives no formal guarantee.")
