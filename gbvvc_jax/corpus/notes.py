"""What reading a corpus dropped or assumed. A note may name people, so each also has a public form."""

from dataclasses import dataclass
from enum import StrEnum


class Topic(StrEnum):
    """The kinds of note that some later step treats in a way of its own."""

    GENERAL = "general"
    UNUSED_COVARIATE = "unused_covariate"
    SPLIT_IDS = "split_ids"  # one ID was taken for several people, which the report warns of
    EXTRACTION = "extraction"  # audio that gave no rows


@dataclass(frozen=True)
class Note:
    """One sentence about the data.

    Attributes:
        text: The whole sentence, for the person who holds the data.
        public: The same without IDs, file names and paths, for a page that is passed on.
        topic: What it is about.
    """

    text: str
    public: str
    topic: Topic = Topic.GENERAL

    @classmethod
    def of(cls, fact: str, private: str = "", topic: Topic = Topic.GENERAL) -> "Note":
        """Write "fact: private." The `fact` may name columns, and only `private` may name people or files."""
        return cls(f"{fact}: {private}." if private else f"{fact}.", f"{fact}.", topic)

    def __str__(self) -> str:
        return self.text
