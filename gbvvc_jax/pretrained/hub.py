"""Finding a pretrained model's files in a folder or on the Hugging Face hub, with no token or telemetry."""

import hashlib
import importlib
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from unittest.mock import patch

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.data import PUBLIC_MODELS, VOICES, WAV2VEC2, WHISPER
from gbvvc_jax.support.terminal import say

ON_THE_HUB = "hf:"
_HEADERS = {"user-agent": "gbvvc-jax"}  # in place of one that describes this machine
MOST_SECONDS = 86_400  # to wait for an answer. A timeout that is set to years overflows in the HTTP client


class Pin(NamedTuple):
    """The revision of a model that is downloaded, and the digests that its files must have."""

    revision: str
    digests: dict[str, str]  # SHA-256 by file name


_WHISPER_TOKENIZER = "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"
_LJSPEECH = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
PINS = {
    WAV2VEC2: Pin(
        "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
        {
            "config.json": "d3ec255c063d9f95057b553b19c20135b259875834a4fe9deb218a6be25b4cf3",
            "model.safetensors": "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
        },
    ),
    "openai/whisper-tiny": Pin(
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        {
            "config.json": "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98",
            "generation_config.json": "a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512",
            "tokenizer.json": _WHISPER_TOKENIZER,
            "model.safetensors": "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
        },
    ),
    WHISPER: Pin(
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        {
            "config.json": "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1",
            "generation_config.json": "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4",
            "tokenizer.json": _WHISPER_TOKENIZER,
            "model.safetensors": "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        },
    ),
    VOICES: Pin(
        "787e2bde51f316fdd6727dbe37b765f37c766413",
        {
            f"{_LJSPEECH}.onnx": "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
            f"{_LJSPEECH}.onnx.json": "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860",
        },
    ),
}


class MissingFileError(InputError):
    """A model's folder, or its repository on the hub, lacks a file."""


class DownloadError(InputError):
    """The hub cannot be reached, or does not give a model."""


def import_optional(module: str) -> ModuleType:
    """Import a `module` of the `anonymize` extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} is missing: install gbvvc-jax[anonymize], with pip install '.[anonymize]' in a clone"
        ) from error


def model_file(model: str, name: str) -> Path:
    """Return the local path of one of a model's files. The hub is contacted only if it is not cached.

    Args:
        model: A folder, a well-known name on the hub, or any name on the hub with `hf:` before it.
        name: The file, such as `config.json`.
    """
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise MissingFileError(f"the model folder {folder} has no {name}")
        return folder / name
    if not (model.startswith(ON_THE_HUB) or PUBLIC_MODELS.fullmatch(model)):
        raise InputError(
            f"there is no model folder {folder}. If this is a name on the Hugging Face hub, "
            f"write it as {ON_THE_HUB}{model}"
        )
    model = model.removeprefix(ON_THE_HUB)
    pin = PINS.get(model)
    path = _download(model, name, pin.revision if pin else "main")
    if pin and name in pin.digests and _digest(path, path.stat().st_ctime_ns) != pin.digests[name]:
        raise InputError(
            f"{name} of {model} does not have the published digest, so it is damaged or was replaced: "
            f"delete {path.resolve()}, and it is downloaded again"
        )
    return path


def _download(model: str, name: str, revision: str) -> Path:
    try:
        cached = hub.try_to_load_from_cache(model, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        if cached is not None:
            raise MissingFileError(f"the model {model} has no {name}")
        # The library has no argument for these. Xet, its transfer program, makes requests of its own.
        with patch.multiple(
            constants,
            HF_HUB_DISABLE_TELEMETRY=True,
            HF_HUB_DISABLE_XET=True,
            HF_HUB_ETAG_TIMEOUT=min(constants.HF_HUB_ETAG_TIMEOUT, MOST_SECONDS),
        ):
            if name.endswith((".safetensors", ".onnx")):
                _announce(model, name, revision)
            return Path(hub.hf_hub_download(model, name, revision=revision, token=False, headers=_HEADERS))
    except MissingFileError:
        raise
    except Exception as error:  # each HTTP client has errors of its own
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            raise MissingFileError(f"the model {model} has no {name}") from error
        raise DownloadError(
            f"{name} of the model {model} cannot be downloaded ({type(error).__name__}). "
            f"With a connection, run: hf download {model} {name} --revision {revision}"
        ) from error


def _announce(model: str, name: str, revision: str) -> None:
    """Say what is about to be downloaded. The library then draws the progress bar."""
    url, timeout = hub.hf_hub_url(model, name, revision=revision), constants.HF_HUB_ETAG_TIMEOUT
    size = hub.get_hf_file_metadata(url, token=False, timeout=timeout, headers=_HEADERS).size
    say(
        f"Downloading the model {model}{f' ({size / 1e6:,.0f} MB)' if size else ''} from the Hugging Face "
        f"hub to {constants.HF_HUB_CACHE}. This happens once, and none of your data is sent."
    )


@cache
def _digest(path: Path, _changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
