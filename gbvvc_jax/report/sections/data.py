"""What was read, and what went unused."""

import numpy as np

from gbvvc_jax.report.blocks import Section, Table
from gbvvc_jax.report.corpus import feature_groups
from gbvvc_jax.report.study import Study


def section(study: Study) -> Section:
    """List the notes on the corpus, and its features."""
    caption = "What was read, and what went unused." + " The run's run.json has the names." * study.public
    notes = Table(
        "excluded", caption, ("Note",), [[line] for line in study.notes or ["Nothing was excluded."]]
    )
    names, missing = study.corpus.feature_names, np.isnan(study.corpus.features).sum(0)
    rows = [(name, int(missing[columns].sum())) for name, columns in feature_groups(study.corpus).items()]
    caption = f"The {len(names):,} features. The detectors get nothing else."
    features = Table("features", caption, ("Feature", "Missing cells"), rows, folded=len(rows) > 20)
    return Section("Data", [notes, features])
