"""`gbvvc anonymize`: the recordings in another voice, under aliases."""

from gbvvc_jax.anonymizing import anonymize_corpus
from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.terminal import say


def anonymize(request: Request) -> int:
    config, flags = request.config, request.flags
    if not (output := flags.get("output")):
        raise InputError("give --output=DIR")
    key = anonymize_corpus(config.data.path, output, flags.get("target"), flags.get("keep", ""), config)
    say(f"Wrote {output}. Never share {key}: it leads back to the originals.")
    say("It is not anonymous: words, accent and timing still identify people. See `gbvvc assess`.")
    return 0
