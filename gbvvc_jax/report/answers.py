"""A study's findings, put into words."""

from collections.abc import Callable
from statistics import median
from typing import Literal

from gbvvc_jax.confounds.conditions import CODEC, NOISE_FLOOR
from gbvvc_jax.confounds.covariate import is_stated
from gbvvc_jax.evaluation.findings import (
    Adversary,
    Confounding,
    Detection,
    Findings,
    OverLinear,
    Standing,
    findings_of,
    unchecked,
)
from gbvvc_jax.evaluation.retraining import spread
from gbvvc_jax.evaluation.types import (
    Baseline,
    BaselineKind,
    Evaluation,
    Means,
    PermutationTest,
    Seeds,
    Selection,
)
from gbvvc_jax.report.blocks import Answer, Number, p_value
from gbvvc_jax.report.names import NO_CONDITIONS, NO_NOISE_FLOOR, difference, figure, named, quoted
from gbvvc_jax.report.verdict import verdict
from gbvvc_jax.support.text import counted

FEW_SUBJECTS = 30
TOO_EARLY = "Too early to say: only some subjects were scored."
NO_COVARIATES = "the data gives no age, sex, site or the like to go by."
AT_CHANCE = "the network itself does not clearly beat chance."
NO_BASELINE = "Not checked: that takes scikit-learn, and scored subjects with and without the condition."

Tone = Literal["good", "neutral", "warning"]
Verdict = tuple[str, Tone]
CONFOUNDING: dict[Confounding, Verdict] = {
    Confounding.LIKELY: ("Yes, a confound could.", "warning"),
    Confounding.POSSIBLE: ("In part, perhaps.", "warning"),
    Confounding.NOT_ALL: ("Not all of it: the effect remains beyond what was recorded.", "neutral"),
    Confounding.NO_SIGN: ("No sign of it in what was recorded.", "neutral"),
    Confounding.HARDLY_CHECKED: (f"Hardly checked: {NO_COVARIATES}", "warning"),
    Confounding.NO_COVARIATES: (f"Not checked: {NO_COVARIATES}", "warning"),
    Confounding.TOO_EARLY: (TOO_EARLY, "warning"),
    Confounding.NOT_CHECKED: (NO_BASELINE, "warning"),
}
OVER_LINEAR: dict[OverLinear, Verdict] = {
    OverLinear.BETTER: ("Yes, on these subjects.", "good"),
    OverLinear.NO_EVIDENCE: ("No evidence that it is: its lead could be chance.", "neutral"),
    OverLinear.AT_CHANCE: (f"No evidence that it is: {AT_CHANCE}", "neutral"),
    OverLinear.AS_GOOD: ("No: logistic regression does as well.", "warning"),
    OverLinear.WORSE: ("No: logistic regression does better.", "warning"),
    OverLinear.UNLIKE: (
        "Not by the plain AUC: logistic regression may use what the network unlearned.",
        "neutral",
    ),
    OverLinear.TOO_EARLY: (TOO_EARLY, "warning"),
    OverLinear.NOT_CHECKED: (NO_BASELINE, "warning"),
}
ADVERSARY: dict[Adversary, Verdict] = {
    Adversary.HELPED: ("Yes, for these trained models.", "neutral"),
    Adversary.PERHAPS: ("Perhaps: one of two tests says so, for these trained models.", "neutral"),
    Adversary.NO_EVIDENCE: ("No evidence that it did: any gain could be chance.", "neutral"),
    Adversary.AT_CHANCE: (f"No evidence that it did: {AT_CHANCE}", "neutral"),
    Adversary.MIXED: ("Unclear: one test shows a gain, and the other a loss.", "neutral"),
    Adversary.HARMED: ("No: the detector did worse with it.", "warning"),
    Adversary.TOO_EARLY: (TOO_EARLY, "warning"),
    Adversary.NOT_CHECKED: ("Not checked: nobody was scored.", "warning"),
}
STANDING = {
    Standing.BETTER: "does better than",
    Standing.AS_GOOD: "does as well as",
    Standing.NOT_CLEARLY_WORSE: "is not clearly worse than",
}
RIVALS = {BaselineKind.CONFOUNDS: "A model without speech", BaselineKind.LOGISTIC: "Logistic regression"}


def answers(evaluation: Evaluation) -> list[Answer]:
    """Answer each of a study's questions, the most important first."""
    found = findings_of(evaluation)

    def answer(question: str, reply: Verdict, reasons: Callable[[Evaluation, Findings], list[str]]) -> Answer:
        return Answer(question, reply[0], " ".join(reasons(evaluation, found)), reply[1])

    tone: Tone = "good" if found.detection.detected == "yes" else "warning"
    first = answer("Is the condition detected?", (verdict(evaluation, found), tone), _detection)
    if not evaluation.statistics:
        return [first]
    return [
        first,
        answer(
            "Could something other than the condition explain it?", CONFOUNDING[found.confounding], _confounds
        ),
        answer("Is the network better than a linear model?", OVER_LINEAR[found.over_linear], _linear),
        answer("Did unlearning the speaker help to detect it?", ADVERSARY[found.adversary], _adversary),
        _speaker(evaluation),
    ]


def baseline_warnings(evaluation: Evaluation, found: Findings) -> dict[BaselineKind, str]:
    """Write a sentence for each baseline that the network does not clearly beat, and for nesting."""
    sentences = {
        kind: f"{RIVALS[kind]} {STANDING[rival.standing]} the network in "
        + ("AUC" if rival.figure == "auc" else "balanced accuracy")
        for kind, rival in found.rivals.items()
    }
    if BaselineKind.CONFOUNDS in sentences:
        which = f" of {quoted(found.differing)}" if found.differing else ""
        sentences[BaselineKind.CONFOUNDS] += f", so the result may be a confound{which}"
    elif found.nested:
        sentences[BaselineKind.CONFOUNDS] = (
            f"The classes share no value of {quoted(found.nested)}, so the result may be a confound"
        )
    if found.detection is Detection.EQUIPMENT:
        sentences[BaselineKind.NON_SPEECH] = (
            f"The recordings differ in {quoted(found.equipment)}, so the result may be the equipment's"
        )
    so_far = ", on the subjects scored so far" if evaluation.overview.partial else ""
    return {kind: f"{sentence}{so_far}." for kind, sentence in sentences.items()}


def auc_over_seeds(seeds: Seeds, key: str) -> str:
    """Give the mean and the deviation of the AUC of the detector `key`."""
    mean, deviation = spread([means.detectors[key].auc for means in seeds.means])
    return f"{Number(mean)} (SD {Number(deviation)})"


def failed_permutations(test: PermutationTest) -> str:
    """Say how many permutations failed, and what that does to the test."""
    return f"Training diverged in {counted(test.failed, 'permutation')}, which raises p."


def choices(selection: Selection) -> str:
    """Say what the folds chose on their set-aside subjects."""
    epochs = selection.epochs
    parts = [f"the epoch, from {min(epochs)} to {max(epochs)} with a median of {median(epochs):g}"]
    if len(selection.weights) > 1:
        chosen = (f"{each.weight:g} in {counted(each.chosen, 'fold')}" for each in selection.weights)
        parts.insert(0, f"lambda, {', '.join(chosen)}")
    return f"Chosen on {selection.set_aside:.0%} of each fold's training subjects: {'; '.join(parts)}."


def _detection(evaluation: Evaluation, found: Findings) -> list[str]:
    figures, role, overview = evaluation.headline, evaluation.protocol.headline, evaluation.overview
    if not evaluation.statistics or not figures or not figures.auc:
        return []
    largest = max(map(sum, evaluation.statistics.confusion[role.key].subjects))
    reasons = [
        f"On subjects that it never trained on, the {named(role)} tells class “{overview.positive}” from the "
        f"rest with an AUC of {figures.auc.value:.3f} (95% interval {figure(figures, 'auc').interval}; "
        f"chance is 0.5). It classes {figure(figures, 'subject_accuracy').point} of them right, where always "
        f"naming the largest class gives {largest / overview.scored_subjects:.1%}."
    ]
    if seeds := evaluation.retraining.seeds:
        reasons.append(f"Over all seeds the AUC is {auc_over_seeds(seeds, role.key)}.")
    if (test := evaluation.retraining.permutation).p_value is not None:
        times = counted(len(test.null), "time")
        among = f", among people alike in {quoted(test.within)}" * bool(test.within)
        reasons.append(
            f"The permutation test retrained {'its linear model' if test.is_linear else 'it'} {times} on "
            f"shuffled labels{among}, and gives p = {p_value(test.p_value)}."
        )
        if test.failed:
            reasons.append(f"{failed_permutations(test)} Try a lower optimizer.rate.")
        elif not found.is_tested:
            reasons.append("So few permutations cannot reach 0.05: try 200.")
    else:
        reasons.append("For a test that retrains the models, run again with stats.permutations=200.")
    if found.detection is Detection.DISPUTED:
        reasons.append("A new run with stats.test=network tests the whole detector.")
    if found.detection.detected == "no":
        reasons.append("That does not prove that there is nothing to detect.")
    return reasons


def _beside_the_network(baseline: Baseline, evaluation: Evaluation, *names: str) -> str:
    """Give a baseline's figures, and the paired leads that the verdict rests on."""
    titles = {"auc": "an AUC", "balanced_accuracy": "a balanced accuracy"}
    own = " and ".join(f"{titles[name]} of {figure(baseline.performance, name)}" for name in names)
    network = " and ".join(figure(evaluation.headline, name).point for name in names)
    leads = " and ".join(str(difference(baseline.gain, name)) for name in names)
    return f"has {own}. The network has {network}, so its lead on the same subjects is {leads}."


def _confounds(evaluation: Evaluation, found: Findings) -> list[str]:
    reasons, warnings = [], baseline_warnings(evaluation, found)
    if warning := warnings.get(BaselineKind.CONFOUNDS):
        reasons.append(warning)
    elif found.differing:
        reasons.append(f"The classes differ in {quoted(found.differing)}.")
    elif found.confounding is Confounding.NO_SIGN and evaluation.overview.scored_subjects < FEW_SUBJECTS:
        reasons.append("So few subjects can hide it, though.")
    if (adjusted := evaluation.adjusted) and adjusted.gain and found.detection is not Detection.EQUIPMENT:
        reasons.append(
            f"A model of {quoted(adjusted.covariates)} alone has an AUC of "
            f"{Number(adjusted.covariates_auc)}, to which speech adds {Number.of(adjusted.gain, '+.3f')}."
        )
    elif baseline := evaluation.baseline(BaselineKind.CONFOUNDS):
        used = quoted([c.name for c in evaluation.covariates if not c.left_out and is_stated(c.name, c.kind)])
        reasons.append(
            f"A model of {used} alone {_beside_the_network(baseline, evaluation, 'auc', 'balanced_accuracy')}"
        )
    if control := evaluation.baseline(BaselineKind.NON_SPEECH):
        reasons.append(
            f"A control that gets only the pauses has an AUC of {figure(control.performance, 'auc')}."
        )
    if found.may_follow:
        reasons.append(
            f"The audio also differs in {quoted(found.may_follow)}, which the condition may cause."
        )
    if NOISE_FLOOR in (names := unchecked(evaluation)):
        reasons.append(NO_CONDITIONS if CODEC in names else NO_NOISE_FLOOR)
    if warning or found.detection is Detection.CONFOUNDED:
        reasons.append("If a column merely follows from the condition, name it in report.consequences.")
    if left_out := [check.name for check in evaluation.covariates if check.left_out and check.given]:
        reasons.append(f"Left out, for the reasons under Confounds: {quoted(left_out)}.")
    return reasons


def _linear(evaluation: Evaluation, found: Findings) -> list[str]:
    if not (baseline := evaluation.baseline(BaselineKind.LOGISTIC)):
        return []
    if found.over_linear is OverLinear.UNLIKE and (adjusted := evaluation.adjusted) and adjusted.auc:
        return [
            f"Among people alike in the covariates, it has an AUC of {Number.of(adjusted.logistic_auc)}, and "
            f"the network has {Number.of(adjusted.auc)}."
        ]
    return [
        "Logistic regression on the same features and folds "
        f"{_beside_the_network(baseline, evaluation, 'auc')}"
    ]


def _adversary(evaluation: Evaluation, _: Findings) -> list[str]:
    assert evaluation.statistics
    gain, protocol = evaluation.statistics.gain, evaluation.protocol
    reasons = [
        f"The {named(protocol.headline)} is right on {counted(gain.won, 'subject')} where the "
        f"{named(protocol.reference)} is wrong, and wrong on {gain.lost} where that is right "
        f"(McNemar's exact test: p = {p_value(gain.mcnemar_p)})."
    ]
    if gain.auc:
        reasons.append(f"The AUC changes by {difference(gain, 'auc')}.")
    if seeds := evaluation.retraining.seeds:
        before, after = (auc_over_seeds(seeds, role.key) for role in (protocol.reference, protocol.headline))
        reasons.append(f"Over all seeds, it goes from {before} to {after}.")
    return reasons


def _speaker(evaluation: Evaluation) -> Answer:
    question, overview, means = (
        "Can the speaker still be told from the embedding?",
        evaluation.overview,
        evaluation.means,
    )
    *others, last = (encoder.owner for encoder in evaluation.protocol.encoders)
    if means.encoders[last.key].strong_accuracy is None:
        return Answer(question, "Not measured: that takes subjects with two recordings.", tone="warning")
    speakers = overview.subjects - overview.scored_subjects / max(overview.folds, 1)
    before = " and ".join(f"{_probe(means, role.key)} for the {named(role)}" for role in others)
    reasons = [
        *["These figures are from some folds only."] * overview.partial,
        f"The embedding is what the {last.title} makes of a row before it decides. A strong probe, which is "
        "a fresh attacker, learns to name the speakers from it and is tested on their other recordings. "
        f"Without unlearning it reaches {before}.",
        f"Guessing within the right class gives about {min(len(overview.classes) / speakers, 1):.1%}. "
        "Embeddings are not anonymous. For speakers whom the model never trained on, see gbvvc audit.",
    ]
    reply = (
        f"One attacker names the speaker of {_probe(means, last.key)} of rows, where guessing gives "
        f"{1 / speakers:.1%}. Another may do better."
    )
    return Answer(question, reply, " ".join(reasons))


def _probe(means: Means, key: str) -> Number:
    return Number(means.encoders[key].strong_accuracy, ".1%")
