"""The top of the report: warnings, then an answer to each question."""

from gbvvc_jax.corpus.notes import Topic
from gbvvc_jax.report.answers import answers
from gbvvc_jax.report.blocks import Block, Section, Text
from gbvvc_jax.report.privacy import privacy_answer
from gbvvc_jax.report.study import Study
from gbvvc_jax.report.summary import cautions


def section(study: Study) -> Section:
    """Answer the study's questions."""
    overview, notes = study.evaluation.overview, zip(study.corpus.notes, study.notes, strict=True)
    warnings = [
        *["This page names subjects and files. Do not pass it on."] * (not study.public),
        *["The voices are SYNTHETIC. These figures say nothing about real speech."] * overview.synthetic,
        *cautions(study.evaluation, name_folds=not study.public),
        *(text for note, text in notes if note.topic is Topic.SPLIT_IDS),
    ]
    blocks: list[Block] = [*(Text(warning, warning=True) for warning in warnings), *answers(study.evaluation)]
    if study.results.privacy:
        blocks.append(privacy_answer(study.results.privacy, is_partial=overview.partial))
    return Section("Findings", blocks)
