"""Privacy figures as `results.json`, `audit.json` and assessments lay them out."""

from collections.abc import Mapping

from gbvvc_jax.evaluation.types import Estimate
from gbvvc_jax.privacy.types import (
    RECORDING,
    BottleneckFigures,
    Budget,
    CodeUse,
    Inversion,
    NotMeasured,
    PrivacyAudit,
    TrialFigures,
    Verification,
)
from gbvvc_jax.storage.json_values import Json, as_json, from_json
from gbvvc_jax.training.protocol import Role

_HEADLINES = ("eer", "d_sys", "min_cllr")  # of single rows
_COUNTS = ("speakers", "untested_speakers", "linkable_speakers")


def audit_as_json(audit: PrivacyAudit) -> Json:
    """Lay out each set of embeddings by its key."""
    return {key: _verification(own) | {"within": audit.within} for key, own in audit.sets.items()}


def audit_from_json(saved: Json, roles: tuple[Role, ...]) -> PrivacyAudit:
    """Undo `audit_as_json`. `roles` are the models among its sets."""

    def figures(own: Json) -> Verification | NotMeasured:
        if own["reason"]:
            return NotMeasured(own["reason"])
        trials = {kind: each and _trials_from(each) for kind, each in own["trials"].items()}
        return Verification(**{name: own[name] for name in _COUNTS}, trials=trials)

    within = next(iter(saved.values()))["within"]
    return PrivacyAudit({key: figures(own) for key, own in saved.items()}, within, roles)


def inversion_as_json(inversion: Inversion | NotMeasured) -> Json:
    """Lay out the inversion attacks, or why there are none."""
    if isinstance(inversion, NotMeasured):
        return {"reason": inversion.reason, "attacks": {}}
    attacks = {name: _with_intervals(vars(own)) for name, own in inversion.attacks.items()}
    return {"reason": None, **vars(inversion), "attacks": attacks}


def bottleneck_as_json(bottleneck: BottleneckFigures | None) -> Json | None:
    """Lay out a bottleneck's figures, if there is one."""
    if not bottleneck:
        return None
    return {"kind": bottleneck.kind, "width": bottleneck.width, **(as_json(bottleneck.details) or {})}


def bottleneck_from_json(saved: Json | None) -> BottleneckFigures | None:
    """Undo `bottleneck_as_json`."""
    if not saved:
        return None
    details = {"vq": CodeUse, "laplace": Budget}.get(saved["kind"])
    return BottleneckFigures(saved["kind"], saved["width"], from_json(saved, details) if details else None)


def _with_intervals(estimates: Mapping[str, Estimate | None]) -> Json:
    """Each value stands by its name, and the ends of its interval under `intervals`."""
    intervals = {name: own and [own.low, own.high] for name, own in estimates.items()}
    return {name: own and own.value for name, own in estimates.items()} | {"intervals": intervals}


def _verification(figures: Verification | NotMeasured) -> Json:
    if isinstance(figures, NotMeasured):
        return dict.fromkeys((*_HEADLINES, "eer_recording")) | {"reason": figures.reason}
    recordings = figures.trials[RECORDING]
    return {
        **{name: getattr(figures.rows, name).value for name in _HEADLINES},
        "eer_recording": recordings and recordings.eer.value,
        "reason": None,
        **{name: getattr(figures, name) for name in _COUNTS},
        "trials": {kind: own and _trials(own) for kind, own in figures.trials.items()},
    }


def _trials(trials: TrialFigures) -> Json:
    return {
        **_with_intervals({metric: getattr(trials, metric) for metric in trials.strongest}),
        "strongest": dict(trials.strongest),
        "attackers": {
            name: {metric: getattr(own, metric) for metric in trials.strongest}
            for name, own in trials.attackers.items()
        },
        "mated": trials.mated,
        "non_mated": trials.non_mated,
        "histogram": as_json(trials.histogram),
        **({"chance": dict(trials.chance)} if trials.chance else {}),
    }


def _trials_from(saved: Json) -> TrialFigures:
    estimates = {
        metric: {"value": saved[metric], "low": low, "high": high}
        for metric, (low, high) in saved["intervals"].items()
    }
    return from_json(saved | estimates, TrialFigures)
