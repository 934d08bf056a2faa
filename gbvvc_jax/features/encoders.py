"""What the sets of pretrained encoders share: loading the model that the settings name, and pooling."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import jax
import numpy as np

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.feature_set import FeatureSet
from gbvvc_jax.fields.rules import parts
from gbvvc_jax.pretrained.hub import DownloadError
from gbvvc_jax.support import runtime
from gbvvc_jax.support.precision import product_precision


class Encoder(Protocol):
    """A pretrained model that gives a vector for every 20 ms."""

    width: int
    depth: int
    digest: str

    def states(self, clips: Sequence[Samples], depths: Sequence[int]) -> list[list[Samples]]:
        """Return [frames, width] for each clip and depth."""


def encoder_set(
    name: str,
    load: Callable[[str, int], Encoder],
    model: str,
    layers: str,
    statistics: Mapping[str, Callable[..., Samples]],
    level: float = 1.0,
) -> FeatureSet:
    """Make a feature set of a pretrained encoder's hidden states.

    Args:
        name: The set's name, which is also that of its model's setting.
        load: Loads a model, up to a depth.
        model: A folder, or a name on the hub.
        layers: The comma-separated depths whose states are taken.
        statistics: By name, what sums each unit up over a clip's frames, such as `np.mean`.
        level: The standard deviation at which clips go in.

    Returns:
        A set whose features are ordered by layer, then statistic, then unit.
    """
    depths = [*map(int, parts(layers))]
    runtime.start()  # for its cache of compiled programs
    try:
        encoder = load(model, max(depths))
    except DownloadError as error:
        raise InputError(
            f"{error}\nOr copy its config.json and model.safetensors into a folder here, and give "
            f"--config.features.{name}=FOLDER. Or use --config=fast, which needs no model but finds less"
        ) from error
    if max(depths) > encoder.depth:
        raise InputError(f"features.{name}_layers: {model} has {encoder.depth} layers, not {max(depths)}")

    def describe(clips: Sequence[Samples]) -> Samples:
        with product_precision(jax.local_devices()[0]):
            encoded = encoder.states([np.float32(level) * clip for clip in clips], depths)
        return np.array(
            [[pool(x, 0) for x in own for pool in statistics.values()] for own in encoded]
        ).reshape(len(clips), -1)

    names = (
        f"{name} layer {d} {s} {unit}" for d in depths for s in statistics for unit in range(encoder.width)
    )
    folder = Path(model).expanduser()
    recorded = {
        name: str(folder.resolve()) if folder.is_dir() else model,
        f"{name}_layers": ",".join(map(str, depths)),
        f"{name}_digest": encoder.digest,
    }
    return FeatureSet(tuple(names), describe=describe, recorded=recorded)
