"""`gbvvc assess`: what anonymization hid, and what it kept."""

from pathlib import Path

from gbvvc_jax import assessing
from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.report.assessment import assessment_files
from gbvvc_jax.terminal import say


def assess(request: Request) -> int:
    config, flags = request.config, request.flags
    if not (anonymized := flags.get("anonymized")):
        raise InputError("give --anonymized=DIR, the output of `gbvvc anonymize`")
    embeddings = flags["embeddings"].split(",") if "embeddings" in flags else ()
    print(
        f"\n{assessing.assess(config.data.path, anonymized, request.workdir, embeddings, config)}", flush=True
    )
    paths = assessment_files(request.workdir, Path(anonymized).expanduser().resolve().name)
    say(f"Wrote {paths.page}, {paths.figures} and, with the subjects' IDs, {paths.speakers}")
    return 0
