"""Settings of the report and the privacy audit. A finished run can take other values of them."""

from dataclasses import dataclass

from gbvvc_jax.fields.rules import FOLD_COUNT, setting


@dataclass(frozen=True)
class ReportSettings:
    """`report.*`: what counts as a confound, and whether the page may name people."""

    consequences: str = setting("", "comma-separated covariates that follow from the class: no confounds")
    aliases: bool = setting(True, "show subjects under aliases, and no paths; false shows IDs and paths")


@dataclass(frozen=True)
class AuditSettings:
    """`audit.*`: which speakers an attacker has to tell apart."""

    within: str = setting(
        "", "column whose value compared speakers share, such as sex, or `none`; empty: their class"
    )
    folds: int = setting(
        0,
        "folds that the audit trains where a run leaves too few speakers unseen; 0 picks up to 6",
        FOLD_COUNT,
    )
