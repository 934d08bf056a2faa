"""The names of classes: which spellings are the same, and which class has the condition."""

import re
import unicodedata

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.text import listed

_NEGATIVE = re.compile(
    r"(healthy|normal)?[-_]?(controls?)?|(hc|ctrl|ctl|con|cn|nc|td|typical|neg|negative|absent|false|none"
    r"|no|n|0|-1|-|sano|sana)"
)


def label_key(label: str) -> str:
    """Return `label` without case, spacing or a whole number's `.0`, so that its spellings compare equal."""
    key = "".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", key)


def positive_class(subjects: Subjects, wanted: str) -> str:
    """Return the class that has the condition.

    Args:
        subjects: Their labels are the classes to choose from.
        wanted: `data.positive`, in any spelling. If it is empty, the choice is the last class in sorted
            order whose name does not suggest a control group.
    """
    classes = {label_key(label): label for label in subjects.classes}
    if wanted:
        if label_key(wanted) not in classes:
            raise InputError(f"data.positive must be one of {listed(subjects.classes)}, not {wanted!r}")
        return classes[label_key(wanted)]
    negated = {prefix + key for key in classes for prefix in ("no", "non", "not", "un")}
    negated |= {key for key, label in classes.items() if re.match(r"no[nt]?[-_ ]", label, re.IGNORECASE)}
    cases = [key for key in classes if key not in negated and not _NEGATIVE.fullmatch(key)]
    return classes[max(cases or classes)]
