"""The paper's Table 2: what unlearning does to detecting the condition, and to naming the speaker."""

from gbvvc_jax.evaluation.types import Means
from gbvvc_jax.report.blocks import POINTS, Cell, Number, Table
from gbvvc_jax.training.protocol import Protocol

CHANGES = ("Change", "Relative change")


def condition_table(protocol: Protocol, means: Means) -> Table:
    """Set the reference detector beside the headline detector."""
    before, after = (means.detectors[role.key] for role in (protocol.reference, protocol.headline))
    rows = [
        _line("Frame accuracy", before.frame_accuracy, after.frame_accuracy),
        _line("Subject accuracy", before.subject_accuracy, after.subject_accuracy),
        _line("Subject AUC", before.auc, after.auc, ".3f", "+.3f"),
    ]
    header = ("", protocol.reference.abbreviation, protocol.headline.abbreviation, *CHANGES)
    return Table("paper", "Detecting the condition in held-out subjects", header, rows)


def speaker_table(protocol: Protocol, means: Means) -> Table:
    """Set each other encoder beside that of the headline detector."""
    *others, last = protocol.encoders
    after, rows = means.encoders[last.owner.key], []
    for each in others:
        if each.speaker_head and last.speaker_head:
            title = f"Speaker accuracy ({each.speaker_head.abbreviation}, {last.speaker_head.abbreviation})"
            rows.append(_line(title, means.encoders[each.owner.key].accuracy, after.accuracy))
    for each in reversed(others):
        title = f"Strong probe ({each.owner.abbreviation}, {last.owner.abbreviation})"
        rows.append(_line(title, means.encoders[each.owner.key].strong_accuracy, after.strong_accuracy))
    caption = "Naming the speaker in unseen recordings, without and with unlearning"
    return Table("paper_speaker", caption, ("", "Without", "With", *CHANGES), rows)


def _line(
    title: str, before: float | None, after: float | None, style: str = ".2%", change_style: str = POINTS
) -> list[Cell]:
    change = None if before is None or after is None else after - before
    relative = after / before - 1 if before and after is not None else None
    figures = Number(before, style), Number(after, style), Number(change, change_style)
    return [title, *figures, Number(relative, "+.2%")]
