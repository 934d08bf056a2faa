"""`gbvvc score`: privacy metrics of verification scores, as JSON."""

import json

from gbvvc_jax.commands.request import Request
from gbvvc_jax.corpus.scores import read_trials
from gbvvc_jax.privacy.metrics import FEWEST_MATED
from gbvvc_jax.privacy.score_sets import score_figures
from gbvvc_jax.support.terminal import say


def main(request: Request) -> int:
    """Print the metrics of the scores in the given files."""
    figures = score_figures(*read_trials(request.paths, request.settings.data))
    print(json.dumps(figures, indent=2), flush=True)
    if figures["intervals"] is None:
        say(f"Fewer than {FEWEST_MATED} trials of one kind: these figures cannot show privacy.")
    elif figures["intervals"]["eer"][0] > 0.5:
        say(f"Mated trials score lower. Turning the scores round gives an EER of {1 - figures['eer']:.4f}.")
    return 0
