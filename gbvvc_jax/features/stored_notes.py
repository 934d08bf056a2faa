"""Notes in a feature store. Their sentences are part of the corpus, and the rest is an optional entry."""

import re
from collections.abc import Mapping, Sequence

from gbvvc_jax.corpus.notes import Note, Topic

# A store from commit 55936fb has only the sentences. Only parts that are known to be harmless become public.
_PUBLIC_PARTS = {
    r"(Subjects are from .*, classes from (?:'[^']*'|\"[^\"]*\")) of .*": r"\1.",
    r"(?:Not a feature \(|Recordings are from |Segments are cut by |No vad folder ).*": r"\g<0>",
    r"(?:Not a covariate \(|Filled \d).*": r"\g<0>",
    r"Left out, as only .* has them: .*": "Left out subjects that only the second table has.",
    r"((?:Dropped \d|Split \d|Skipped, |Duplicate |Left out, with )[^:]*?)(?::.*|\.)": r"\1.",
    r".*: (skipped what is above line \d+\.)": r"In a table, \1",
}
_TOPICS = {"Dropped": Topic.EXTRACTION, "Split": Topic.SPLIT_IDS}


def note_details(notes: Sequence[Note]) -> list[dict[str, str]]:
    """Return what is stored of each note besides its sentence."""
    return [{"public": note.public, "topic": note.topic.value} for note in notes]


def stored_notes(texts: Sequence[str], details: Sequence[Mapping[str, str]] | None) -> tuple[Note, ...]:
    """Put notes together from their stored sentences and, if the store has them, their `details`."""
    if details is None:
        return tuple(map(_migrated, texts))
    pairs = zip(texts, details, strict=True)
    return tuple(Note(text, own["public"], Topic(own["topic"])) for text, own in pairs)


def _migrated(text: str) -> Note:
    matches = ((re.fullmatch(pattern, text, re.DOTALL), kept) for pattern, kept in _PUBLIC_PARTS.items())
    public = next((match.expand(kept) for match, kept in matches if match), "A note (withheld).")
    return Note(text, public, _TOPICS.get(text.partition(" ")[0], Topic.GENERAL))
