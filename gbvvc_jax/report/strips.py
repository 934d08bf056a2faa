"""A strip of subjects' scores for each group."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.report.blocks import COLOURS, Axes, label, legend_below


def draw_strips(
    axes: Axes, score: NDArray, group: NDArray, right: NDArray[np.bool_], names: Sequence[str]
) -> None:
    """Draw a mark for each subject, and each group's median.

    Args:
        axes: Where to draw.
        score: Each subject's score. Their order must not be that of their IDs.
        group: Each subject's position in `names`.
        right: Whether each was classed right.
        names: The names of the groups.
    """
    height = group + np.random.default_rng(0).uniform(-0.28, 0.28, len(group))
    axes.plot(
        score[right], height[right], "o", markersize=4, alpha=0.7, color=COLOURS[0], label="Classed right"
    )
    axes.plot(score[~right], height[~right], "x", markersize=5, color=COLOURS[1], label="Misclassified")
    for number in np.unique(group):
        axes.plot([np.median(score[group == number])] * 2, [number - 0.38, number + 0.38], color="0.15")
    axes.set_yticks(range(len(names)), [label(name, 10) for name in names])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(names) - 0.5, -0.5), xlabel="Score")
    legend_below(axes, 2)
