"""Fields of the privacy audit. They are no part of a run's identity."""

from gbvvc_jax.fields.rules import Field, Rule

FIELDS: dict[str, Field] = {
    "audit.within": Field(
        "", "column whose value compared speakers share, such as sex, or `none`; empty: their class"
    ),
    "audit.folds": Field(
        0,
        "folds that the audit trains where a run leaves too few speakers unseen; 0 picks up to 6",
        Rule("0, or at least 2", lambda value: value == 0 or value >= 2),
    ),
}
