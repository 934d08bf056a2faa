"""A model's folder: `model.json` and `weights.npz`."""

from pathlib import Path

from gbvvc_jax.errors import InputError
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.trained import Model
from gbvvc_jax.support import files

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.npz"


def save_model(model: Model, folder: Path) -> None:
    """Write a model into `folder`, which is made if need be."""
    description = {name: value for name, value in vars(model).items() if name != "weights"}
    description["bottleneck"] = model.bottleneck._asdict()
    files.write_arrays(files.private_folder(folder) / WEIGHTS, model.weights, FORMAT_VERSION)
    files.write_json(folder / DESCRIPTION, {"format_version": FORMAT_VERSION, **description})


def load_model(folder: str | Path) -> Model:
    """Read a saved model.

    Args:
        folder: A run's `model/`, or one of its folds such as `folds/004`. A workdir stands for its `model/`.

    Returns:
        The model, whose `probabilities` and `embeddings` take arrays of features.
    """
    folder = Path(folder).expanduser()
    if (folder / "model" / DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no model: a finished run without split.limit writes one to model/")
    saved = files.read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    del saved["format_version"]
    saved["bottleneck"] = Bottleneck(**saved.get("bottleneck", {}))
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
    return Model(**fields, weights=files.read_arrays(folder / WEIGHTS, FORMAT_VERSION))  # type: ignore[arg-type]
