"""The private key: which output belongs to whom, and the secret behind every name and random draw."""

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
    """One recording's original names, output file and target voice."""

    subject: str
    recording: str  # its name in the corpus
    path: str
    output: str  # ALIAS/NAME.wav
    target: int  # position in `Key.targets`

    @property
    def alias(self) -> str:
        """The subject's random name, which is also that of their folder."""
        return self.output.partition("/")[0]


@dataclass(frozen=True)
class Key:
    """The record that leads from an anonymized corpus back to the original. It must never be shared."""

    secret: str  # hexadecimal
    made_from: Mapping[str, Any]  # the settings, and digests of the audio, the target and the model
    targets: list[Any]  # each a name and a vector
    entries: list[Entry]  # in the corpus's order

    def write(self, path: Path) -> None:
        """Save the key as JSON at `path`."""
        files.write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)})


def read_key(path: Path) -> Key:
    """Read the key that `Key.write` saved at `path`."""
    saved = files.read_versioned_json(path, FORMAT_VERSION)
    try:
        entries = [Entry(**entry) for entry in saved["entries"]]
        return Key(saved["secret"], dict(saved["made_from"]), saved["targets"], entries)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not the key of an anonymized corpus") from error


def key_path(output: Path, chosen: str) -> Path:
    """Return the key's path: `chosen` if that is set, or else a file beside the folder `output`."""
    return Path(chosen).expanduser().resolve() if chosen else Path(f"{output}.key.json")


def digest(value: Any) -> str:
    """Return the SHA-256 of `value` as JSON, in hexadecimal."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def new_secret(seed: str, audio: str) -> str:
    """Return a random secret or, if there is a `seed`, one that can be made again.

    A seed alone could be guessed from the aliases, so it is mixed with `audio`, the clear audio's digest.
    """
    return digest([seed, audio]) if seed else secrets.token_hex(32)


def _derived(secret: str, *purpose: Any) -> int:
    return int.from_bytes(hmac.digest(bytes.fromhex(secret), json.dumps(purpose).encode(), "sha256"))


def draws(secret: str, *purpose: Any) -> np.random.Generator:
    """Return a random generator that depends only on the `secret` and on the values in `purpose`."""
    return np.random.default_rng(_derived(secret, "draws", *purpose))


def new_name(secret: str, *original: str) -> str:
    """Return the random name that stands for the `original` names. Only the `secret` links the two."""
    number, base = _derived(secret, "name", *original), len(LETTERS)
    return "".join(LETTERS[number // base**place % base] for place in range(NAME_LENGTH))
