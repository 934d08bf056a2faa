"""A run's results, and `results.json` as one view of them. docs/outputs.md lists its keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.findings import findings_of, unchecked
from gbvvc_jax.evaluation.retraining import spread
from gbvvc_jax.evaluation.types import (
    Adjusted,
    Baseline,
    BaselineKind,
    Confusion,
    CovariateCheck,
    DetectorMeans,
    Effects,
    EncoderMeans,
    Evaluation,
    Gain,
    Means,
    Overview,
    Performance,
    PermutationTest,
    Remainder,
    Retraining,
    Roc,
    Seeds,
    Selection,
    Severity,
    Statistics,
)
from gbvvc_jax.privacy.types import BottleneckFigures, PrivacyAudit
from gbvvc_jax.storage import privacy_figures
from gbvvc_jax.storage.json_values import Json, as_json, from_json
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import files
from gbvvc_jax.training.protocol import Protocol, protocol_of

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunResults:
    """All the figures of a run."""

    evaluation: Evaluation
    privacy: PrivacyAudit | None = None  # None where each fold holds out one subject
    bottleneck: BottleneckFigures | None = None


def save_results(workdir: Workdir, results: RunResults) -> None:
    """Write `results.json`."""
    files.write_json(workdir.results, results_as_json(results))


def read_figures(workdir: Workdir) -> Json:
    """Read `results.json` as it is, for the Python API to hand out."""
    return files.read_versioned_json(workdir.results, FORMAT_VERSION)


def load_results(workdir: Workdir) -> RunResults:
    """Load a finished run's results."""
    protocol, saved = protocol_of(workdir.finished_run().settings.recipe), read_figures(workdir)
    try:
        return results_from_json(saved, protocol)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{workdir.results} is not as the run wrote it: delete it, and repeat the run's command"
        ) from error


def results_as_json(results: RunResults) -> Json:
    """Lay the results out as `results.json` has them."""
    evaluation = results.evaluation
    protocol, retraining, test = evaluation.protocol, evaluation.retraining, evaluation.retraining.permutation
    statistics = baselines = severity = None
    if own := evaluation.statistics:
        statistics = as_json(own.detectors) | {_gain(protocol): as_json(own.gain)}
        statistics["confusion"] = as_json(own.confusion)
    if evaluation.baselines is not None:
        baselines = {kind.value: _baseline(evaluation.baselines.get(kind), protocol) for kind in BaselineKind}
    if evaluation.severity:
        severity = as_json(evaluation.severity)
        severity |= severity.pop("detectors")
    figures = {
        **as_json(evaluation.overview),
        **_means(evaluation.means, protocol),
        "seeds": _seeds(retraining.seeds, protocol) if retraining.seeds else None,
        "permutation": {
            "p_value": test.p_value,
            "statistic": "linear.auc" if test.is_linear else f"condition.{protocol.headline.key}.auc",
            "observed": test.observed,
            "count": len(test.null),
            "failed": test.failed,
            "null": list(test.null),
            "within": list(test.within),
            "most": test.most,
        },
        "selection": as_json(retraining.selection),
        "bottleneck": privacy_figures.bottleneck_as_json(results.bottleneck),
        "privacy": privacy_figures.audit_as_json(results.privacy) if results.privacy else None,
        "statistics": statistics,
        "baselines": baselines,
        "covariates": [as_json(check) for check in evaluation.covariates],
        "severity": severity,
        "roc": as_json(evaluation.roc),
        "effects": as_json(evaluation.effects),
        "adjusted": as_json(evaluation.adjusted),
        "adjusted_for_all": as_json(evaluation.adjusted_for_all),
        "equipment_auc": evaluation.equipment_auc,
        "unlearned": [as_json(each) for each in evaluation.unlearned],
    }
    return {"format_version": FORMAT_VERSION, "verdict": _verdict(evaluation, figures), **figures}


def _verdict(evaluation: Evaluation, figures: Json) -> Json:
    found = findings_of(evaluation)
    value = reduce(lambda within, key: within and within[key], found.figure.split("."), figures)
    return {
        "detected": found.detection.detected,
        "reason": found.detection.reason,
        "figure": found.figure,
        "value": value,
        "confounds": [*found.differing, *found.may_follow],
        "may_follow": list(found.may_follow),
        "unchecked": list(unchecked(evaluation)),
    }


def results_from_json(saved: Json, protocol: Protocol) -> RunResults:
    """Undo `results_as_json`, for a run of this `protocol`."""
    keys, gain = [role.key for role in protocol.detectors], _gain(protocol)
    statistics = baselines = severity = seeds = None
    if own := saved["statistics"]:
        detectors = {key: from_json(own[key], Performance) for key in keys}
        matrices = from_json(own["confusion"], dict[str, Confusion])
        statistics = Statistics(detectors, from_json(own[gain], Gain), matrices)
    if saved["baselines"] is not None:
        baselines = {
            BaselineKind(kind): Baseline(
                from_json(own, Performance), from_json(own[gain], Gain), own.get("row_step")
            )
            for kind, own in saved["baselines"].items()
            if own
        }
    if own := saved["severity"]:
        severity = from_json(own | {"detectors": {key: own[key] for key in keys}}, Severity)
    if own := saved["seeds"]:
        means = (_means_from(_of_one_seed(own["figures"], n), protocol) for n in range(len(own["values"])))
        seeds = Seeds(tuple(own["values"]), tuple(own["failed_folds"]), tuple(means))
    selection = from_json(saved["selection"], Selection) if saved["selection"] else None
    evaluation = Evaluation(
        protocol=protocol,
        overview=from_json(saved, Overview),
        means=_means_from(saved, protocol),
        statistics=statistics,
        baselines=baselines,
        roc=from_json(saved.get("roc", {}), dict[str, Roc]),
        covariates=from_json(saved["covariates"], tuple[CovariateCheck, ...]),
        severity=severity,
        retraining=Retraining(seeds, from_json(saved["permutation"], PermutationTest), selection),
        effects=from_json(saved["effects"], Effects) if saved.get("effects") else None,
        adjusted=from_json(saved["adjusted"], Adjusted) if saved.get("adjusted") else None,
        adjusted_for_all=from_json(own, Adjusted) if (own := saved.get("adjusted_for_all")) else None,
        equipment_auc=saved.get("equipment_auc"),
        unlearned=from_json(saved.get("unlearned", ()), tuple[Remainder, ...]),
    )
    roles = tuple(encoder.owner for encoder in protocol.encoders)
    privacy = privacy_figures.audit_from_json(saved["privacy"], roles) if saved["privacy"] else None
    return RunResults(evaluation, privacy, privacy_figures.bottleneck_from_json(saved["bottleneck"]))


def _gain(protocol: Protocol) -> str:
    return f"{protocol.headline.key}_gain"


def _baseline(baseline: Baseline | None, protocol: Protocol) -> Json | None:
    if not baseline:
        return None
    step = {} if baseline.row_step is None else {"row_step": baseline.row_step}
    return {**as_json(baseline.performance), _gain(protocol): as_json(baseline.gain), **step}


def _means(means: Means, protocol: Protocol) -> Json:
    speaker = {each.speaker_key: as_json(means.encoders[each.owner.key]) for each in protocol.encoders}
    for each in protocol.encoders:
        if not each.speaker_head:
            del speaker[each.speaker_key]["accuracy"]
    return {"condition": as_json(means.detectors), "speaker": speaker}


def _means_from(saved: Json, protocol: Protocol) -> Means:
    speaker = {each.owner.key: saved["speaker"][each.speaker_key] for each in protocol.encoders}
    return Means(
        from_json(saved["condition"], dict[str, DetectorMeans]),
        {key: EncoderMeans(own.get("accuracy"), own["strong_accuracy"]) for key, own in speaker.items()},
    )


def _seeds(seeds: Seeds, protocol: Protocol) -> Json:
    """Each figure goes by a dotted name, such as `condition.dam.auc`."""
    values: dict[str, list[float | None]] = {}
    for means in seeds.means:
        for job, models in _means(means, protocol).items():
            for key, figures in models.items():
                for figure, value in figures.items():
                    values.setdefault(f"{job}.{key}.{figure}", []).append(value)
    return {
        "values": list(seeds.values),
        "failed_folds": list(seeds.failed_folds),
        "figures": {
            name: dict(zip(("mean", "sd", "values"), (*spread(own), own), strict=True))
            for name, own in values.items()
        },
    }


def _of_one_seed(figures: Mapping[str, Any], seed: int) -> Json:
    nested: Json = {"condition": {}, "speaker": {}}
    for name, own in figures.items():
        job, key, figure = name.split(".")
        nested[job].setdefault(key, {})[figure] = own["values"][seed]
    return nested
