"""Fields of statistics and the report. They may differ between a run and a later `gbvvc report`."""

from gbvvc_jax.fields.rules import Field

FIELDS: dict[str, Field] = {
    "data.severity": Field("", "column of a severity score, one number per subject"),
    "report.consequences": Field("", "comma-separated covariates that follow from the class: no confounds"),
    "report.aliases": Field(True, "show subjects under aliases, and no paths; false shows IDs and paths"),
}
