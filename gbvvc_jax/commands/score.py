"""`gbvvc score`: privacy metrics of verification scores, as JSON."""

import json

from gbvvc_jax.commands.request import Request
from gbvvc_jax.corpus.scores import read_trials
from gbvvc_jax.privacy.metrics import FEWEST_MATED
from gbvvc_jax.privacy.scoring import score_figures
from gbvvc_jax.terminal import say


def score(request: Request) -> int:
    figures = score_figures(*read_trials(request.paths, request.config.data))
    print(json.dumps(figures, indent=2), flush=True)
    if figures["intervals"] is None:
        say(f"Fewer than {FEWEST_MATED} trials of one kind: these figures cannot show privacy.")
    elif figures["intervals"]["eer"][0] > 0.5:
        say(f"Mated trials score lower. Turning the scores round gives an EER of {1 - figures['eer']:.4f}.")
    return 0
