"""The few plain sentences at the top of a report. Each says no more than its test allows."""

import re
from collections.abc import Mapping
from statistics import median
from typing import Any

from gbvvc_jax.report.blocks import Finding, Number, p_value

ALPHA = 0.05
FEW_SUBJECTS = 30
AS_WELL = 0.02  # a baseline that comes this close does as well
HOW_TO_TEST = "For a test that retrains the models, run again with stats.permutations=200."
TOO_EARLY = "Too early to say: only some subjects were scored."
NO_COVARIATES = "the data gives no age, sex, site or the like to go by."
BASELINES = {"prior": "Class prior", "logistic": "Logistic regression", "confounds": "Covariates, no speech"}

Results = Mapping[str, Any]


def findings(results: Results) -> list[Finding]:
    if not results["statistics"]:
        return [Finding("Is the condition detected beyond chance?", "Unknown: nobody was scored.", "warning")]
    verdicts = [hedged(each(results), results) for each in (_detection, _confounds, _simpler, _adversary)]
    return [*verdicts, _speaker(results)]


def hedged(finding: Finding, results: Results) -> Finding:
    """Of a partial run, the figures without the verdict, which is an answer's first sentence."""
    facts = finding.answer.partition(". ")[2]
    if not (results["partial"] and re.search(r"\d", facts)):
        return finding
    return Finding(finding.question, f"{TOO_EARLY} {facts}", "warning")


def over_seeds(results: Results, figure: str, style: str = ".3f") -> str:
    spread = results["seeds"]["figures"][figure]
    return f"{Number(spread['mean'], style)} (SD {Number(spread['sd'], style)})"


def chosen(selection: Mapping[str, Any]) -> str:
    """What was chosen inside the folds."""
    parts = []
    if len(weights := selection.get("weights") or []) > 1:
        parts.append("lambda " + ", ".join(f"{w['weight']:g} in {w['chosen']}" for w in weights) + " folds")
    if epochs := [epoch for epoch in selection.get("epochs") or [] if epoch is not None]:
        parts.append(f"DAM's epoch {min(epochs)} to {max(epochs)}, median {median(epochs):g}")
    return f"Chosen on {selection['set_aside']:.0%} of each fold's training subjects: {'; '.join(parts)}."


def rivals(results: Results) -> dict[str, str]:
    """By baseline, a sentence if it beats chance itself and the network is not clearly better.

    A covariate that nests in the class gets one too, however little a model can learn from its groups.
    """
    found = {}
    for key, subject in (("confounds", "A model that hears no speech"), ("logistic", "Logistic regression")):
        baseline = (results["baselines"] or {}).get(key)
        if not baseline or not baseline["auc"] or not _beats_chance(baseline, len(results["classes"])):
            continue
        # Leaving one out lowers the pooled AUC of a coarse covariate, but not its votes, so both count.
        gains = [baseline["dam_gain"][figure] for figure in ("auc", "balanced_accuracy")]
        gains = gains if key == "confounds" else gains[:1]
        if gains[0]["value"] < -AS_WELL:
            found[key] = f"{subject} does better than the network"
        elif min(gain["value"] for gain in gains) <= AS_WELL:
            found[key] = f"{subject} does as well as the network"
        elif min(gain["low"] for gain in gains) <= 0:
            found[key] = f"{subject} is not clearly worse than the network"
    if "confounds" in found:
        found["confounds"] += f", so the result may be a confound{_listed(' of ', _differing(results))}"
    elif nested := _nested(results):
        found["confounds"] = (
            f"The classes share no value {_listed('of ', nested)}, so the result may be a confound"
        )
    if results["partial"]:
        found = {key: f"{sentence}, on the subjects scored so far" for key, sentence in found.items()}
    return {key: f"{sentence}." for key, sentence in found.items()}


def _beats_chance(figures: Results, classes: int) -> bool:
    return bool(figures["auc"]["low"] > 0.5 or figures["balanced_accuracy"]["low"] > 1 / classes)


def _differing(results: Results) -> list[str]:
    """Covariates in which the classes differ, by Bonferroni's rule or by nesting, the strongest first."""
    tested = [each for each in results["covariates"] if each["p_value"] is not None]
    tested.sort(key=lambda each: each["p_value"])
    significant = [each["name"] for each in tested if each["p_value"] * len(tested) < ALPHA]
    return list(dict.fromkeys(significant + _nested(results)))


def _nested(results: Results) -> list[str]:
    return [each["name"] for each in results["covariates"] if each.get("nested")]


def _listed(lead: str, names: list[str], most: int = 6) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return lead + ", ".join(f"“{name}”" for name in names[:most]) + more if names else ""


def _detection(results: Results) -> Finding:
    question, dam = "Is the condition detected beyond chance?", results["statistics"]["dam"]
    if not (auc := dam["auc"]):
        return Finding(question, "Unknown: that takes scored subjects with and without it.", "warning")
    largest = max(map(sum, results["statistics"]["confusion"]["dam"]["subjects"]))
    facts = (
        f"On subjects that it never trained on, the adversarial model (DAM) tells “{results['positive']}” "
        f"from the rest with an AUC of {auc['value']:.3f} (95% interval {Number.of(auc).interval}; "
        f"chance is 0.5), and classes {dam['subject_accuracy']['value']:.1%} of them right "
        f"(the class prior: {largest / results['scored_subjects']:.1%})."
    )
    if results.get("seeds"):
        facts += f" Over all seeds the AUC is {over_seeds(results, 'condition.dam.auc')}."
    test = results.get("permutation") or {}
    if (p := test.get("p_value")) is not None:
        facts += f" Retraining on labels dealt at random, {test['count']} times, gives p = {p_value(p)}."
    if conclusive := p is not None and (1 + test["failed"]) / (1 + test["count"]) <= ALPHA:
        detected = p <= ALPHA and auc["value"] > 0.5
    else:
        detected = auc["low"] > 0.5 and (p is None or round(p * (1 + test["count"])) == 1 + test["failed"])
        facts += " So few successful deals cannot reach 0.05." * (p is not None)
        facts += f" {HOW_TO_TEST}"
    if not detected:
        return Finding(question, f"Not shown. {facts}", "warning")
    verdict = "Yes, in this corpus" if conclusive else "Probably, in this corpus"
    if "confounds" in rivals(results):
        return Finding(question, f"The classes differ, but perhaps not by the condition. {facts}", "warning")
    return Finding(question, f"{verdict}. {facts}", "good" if conclusive else "neutral")


def _against_dam(results: Results, baseline: Results) -> str:
    dam = results["statistics"]["dam"]
    own, balanced = (Number.of(each["balanced_accuracy"], ".1%").point for each in (baseline, dam))
    return (
        f"has an AUC of {Number.of(baseline['auc'])} and a balanced accuracy of {own}, "
        f"against DAM's {Number.of(dam['auc']).point} and {balanced}."
    )


def _confounds(results: Results) -> Finding:
    question, known = "Could something other than the condition explain it?", results["covariates"]
    used = [each["name"] for each in known if not each["left_out"]]
    tail = _listed(
        " Left out, for the reasons under Baselines: ", [c["name"] for c in known if c["left_out"]]
    )
    tail += "." * bool(tail)
    if not used:
        return Finding(question, f"Not checked: {NO_COVARIATES}{tail}", "warning")
    if results["baselines"] is None or not (baseline := results["baselines"]["confounds"])["auc"]:
        return Finding(question, "Not checked.", "warning")
    facts = f"A model of {_listed('', used)} alone {_against_dam(results, baseline)}"
    if warning := rivals(results).get("confounds"):
        hint = "If a column merely follows from the condition, name it in report.consequences."
        return Finding(question, f"Yes. {warning} {facts} {hint}{tail}", "warning")
    if (differing := _differing(results)) or _beats_chance(baseline, len(results["classes"])):
        differ = _listed("in ", differing) or "in their covariates"
        return Finding(question, f"In part, perhaps: the classes differ {differ}. {facts}{tail}", "warning")
    if not any(each["given"] and not each["left_out"] for each in known):
        return Finding(question, f"Hardly checked: {NO_COVARIATES} {facts}{tail}", "warning")
    doubt = ", though so few subjects can hide it" * (results["scored_subjects"] < FEW_SUBJECTS)
    return Finding(question, f"No sign of it in what was recorded{doubt}. {facts}{tail}")


def _simpler(results: Results) -> Finding:
    question = "Is the network better than a linear model?"
    if results["baselines"] is None or not (baseline := results["baselines"]["logistic"])["auc"]:
        return Finding(question, "Not checked.", "warning")
    gain = baseline["dam_gain"]["auc"]
    facts = f"Logistic regression on the same features and folds {_against_dam(results, baseline)}"
    facts += f" DAM's lead in AUC is {Number.of(gain, '+.3f')}."
    if gain["value"] <= AS_WELL:
        how = "better than" if gain["value"] < -AS_WELL else "as well as"
        return Finding(question, f"No: it does {how} the network. {facts}", "warning")
    if gain["low"] > 0 and results["statistics"]["dam"]["auc"]["low"] > 0.5:
        return Finding(question, f"Yes, on these subjects. {facts}", "good")
    return Finding(question, f"Not shown. {facts}")


def _adversary(results: Results) -> Finding:
    question, gain = "Did the adversary help to detect it?", results["statistics"]["dam_gain"]
    facts = (
        f"Against the model without one (ICM), DAM gains {gain['won']} and loses {gain['lost']} of the "
        f"subjects (exact McNemar p = {p_value(gain['mcnemar_p'])})"
    )
    facts += f", and AUC changes by {Number.of(gain['auc'], '+.3f')}." if gain["auc"] else "."
    if results.get("seeds"):
        icm, dam = (over_seeds(results, f"condition.{model}.auc") for model in ("icm", "dam"))
        facts += f" Over all seeds, AUC goes from {icm} to {dam}."
    by_votes = (gain["mcnemar_p"] < ALPHA) * (1 if gain["won"] > gain["lost"] else -1)
    by_auc = (gain["auc"]["low"] > 0) - (gain["auc"]["high"] < 0) if gain["auc"] else 0
    if by_votes + by_auc < 0:
        return Finding(question, f"No: DAM did worse. {facts}", "warning")
    if by_votes + by_auc == 0 or not gain["auc"] or results["statistics"]["dam"]["auc"]["low"] <= 0.5:
        return Finding(question, f"Not shown. {facts}")
    verdict = "DAM did better" if by_votes and by_auc else "Perhaps: one of two tests favours DAM"
    return Finding(question, f"{verdict}. {facts} Both tests take the trained models as given.")


def _speaker(results: Results) -> Finding:
    question = "How much of the speaker is left?"
    icm, ism, dam = (results["speaker"][model]["strong_accuracy"] for model in ("icm", "ism", "usm"))
    if dam is None:
        return Finding(question, "Not measured: that takes subjects with two recordings.", "warning")
    speakers = results["subjects"] - results["scored_subjects"] / max(results["folds"], 1)
    return Finding(
        question,
        "These figures are from some folds only. "
        * results["partial"]
        + f"From DAM's embedding, a strong probe names the speaker of {dam:.1%} of rows from unseen "
        f"recordings. It names {Number(ism, '.1%')} before unlearning (ISM) and {Number(icm, '.1%')} on "
        f"ICM's encoder, which never trained on speakers; guessing gives about {1 / speakers:.1%}, "
        f"or {min(len(results['classes']) / speakers, 1):.1%} knowing her class. "
        "Another attacker may do better: embeddings are not anonymous."
        + " For speakers whom it never heard, run gbvvc audit."
        * (not results.get("privacy")),
    )
