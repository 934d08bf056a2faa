"""How well unseen speakers are recognized from the embeddings."""

from gbvvc_jax.report.blocks import Section
from gbvvc_jax.report.privacy import privacy_blocks
from gbvvc_jax.report.study import Study


def section(study: Study) -> Section:
    """Give the audit that comes with a run whose folds hold out several subjects."""
    audit = study.results.privacy
    return Section("Speaker privacy", privacy_blocks(audit, study.results.bottleneck) if audit else [])
