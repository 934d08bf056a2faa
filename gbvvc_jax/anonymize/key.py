"""The private key: which output is whose, and the secret from which every name and draw follows."""

import hashlib
import hmac
import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gbvvc_jax.errors import InputError
from gbvvc_jax.support import files

FORMAT_VERSION = 1
LETTERS, NAME_LENGTH = "bcdfghjklmnpqrstvwxz", 12  # no digit or word that could pass for an ID


@dataclass(frozen=True)
class Entry:
    """One recording."""

    subject: str
    recording: str  # its name in the corpus
    path: str
    output: str  # ALIAS/NAME.wav
    target: int  # position in `Key.targets`

    @property
    def alias(self) -> str:
        return self.output.partition("/")[0]


@dataclass(frozen=True)
class Key:
    secret: str
    made_from: Mapping[str, Any]  # the settings, and digests of the audio, the target and the model
    targets: list[Any]  # each a name and a vector
    entries: list[Entry]  # in the corpus's order

    def write(self, path: Path) -> None:
        files.write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)})


def read_key(path: Path) -> Key:
    saved = files.read_versioned_json(path, FORMAT_VERSION)
    try:
        entries = [Entry(**entry) for entry in saved["entries"]]
        return Key(saved["secret"], dict(saved["made_from"]), saved["targets"], entries)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not the key of an anonymized corpus") from error


def key_path(output: Path, chosen: str) -> Path:
    return Path(chosen).expanduser().resolve() if chosen else Path(f"{output}.key.json")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def new_secret(seed: str, audio: str) -> str:
    """A seed alone could be guessed from the aliases, so it is mixed with the clear audio's digest."""
    return digest([seed, audio]) if seed else secrets.token_hex(32)


def _derived(secret: str, *purpose: Any) -> int:
    return int.from_bytes(hmac.digest(bytes.fromhex(secret), json.dumps(purpose).encode(), "sha256"))


def draws(secret: str, *purpose: Any) -> np.random.Generator:
    return np.random.default_rng(_derived(secret, "draws", *purpose))


def new_name(secret: str, *original: str) -> str:
    number, base = _derived(secret, "name", *original), len(LETTERS)
    return "".join(LETTERS[number // base**place % base] for place in range(NAME_LENGTH))
