"""The work that every training benchmark does: released.py at the paper's size, on synthetic rows."""

import time
from collections.abc import Callable
from typing import Any

FOLDS = SPEAKERS = 78
FEATURES = 38
TRAINING_ROWS = 25_248
ENCODER = (256, 128, "N", 128, 128, "N", 128, 128, "N", 128)
SPEAKER, CONDITION = (128, 64), (64, 32, 16)
GIGAFLOP = 102  # of one fold-epoch

# Each pass of a fold-epoch: its head, whether the encoder learns, its batch size and its repeats.
PASSES = {
    "icm": ("condition", True, 32, 1),
    "ism": ("speaker", True, 32, 1),
    "domain": ("speaker", False, 16, 1),
    "main": ("condition", True, 16, 2),
    "usm": ("speaker", False, 32, 1),
}


def best_seconds(run: Callable[[], Any], repeats: int = 2) -> float:
    """As the Keras yardstick does: the best of two calls, after one that pays for compiling."""
    run()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def fold_epoch(make_pass: Callable[[str], Callable[[], Any]], steps: int, folds: int) -> float:
    """Seconds per fold-epoch, from `steps` steps of each pass on `folds` folds at once."""
    per_step = {name: best_seconds(make_pass(name)) / steps / folds for name in PASSES}
    return sum(
        per_step[name] * repeats * TRAINING_ROWS / batch for name, (*_, batch, repeats) in PASSES.items()
    )
