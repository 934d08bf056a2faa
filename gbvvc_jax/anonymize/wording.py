"""The verifier that goes by what was said, and how fast. No change of voice hides that."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from gbvvc_jax.anonymize.utility import words
from gbvvc_jax.anonymize.verifier import ClipFeatures
from gbvvc_jax.support.numbers import Floats

MOST_WORDS = 2000  # of those that occur in several transcripts, the commonest
PACE = 0.15  # the weight of a deviation in pace, where all of a transcript's words weigh 1


def embed_words(texts: Sequence[str], clips: Sequence[Sequence[ClipFeatures]]) -> Floats:
    """Describe recordings by their rarer words (TF-IDF), and by the time that they take for a letter.

    Args:
        texts: Each recording's transcript.
        clips: Each recording's clips.

    Returns:
        [recordings, width]. No speaker's label is looked at.
    """
    # The empty word, which every text gets, keeps the vocabulary from being empty.
    vectorizer = TfidfVectorizer(
        analyzer=lambda text: ["", *words(text)], sublinear_tf=True, min_df=2, max_features=MOST_WORDS
    )
    letters = np.array([sum(map(len, words(text))) for text in texts])
    pace = np.log((1 + np.array([sum(clip.loud.sum() for clip in own) for own in clips])) / (1 + letters))
    pace = PACE * (pace - pace.mean()) / (pace.std() + 1e-9)
    return np.column_stack([vectorizer.fit_transform(texts).toarray(), pace])
