"""`gbvvc audit`: attack a run's embeddings, or a table's."""

from pathlib import Path

from gbvvc_jax import auditing
from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.report.privacy_audit import audit_files, write_audit
from gbvvc_jax.terminal import say


def audit(request: Request) -> int:
    config, flags = request.config, request.flags
    paths = [*request.paths] or [Path(config.data.path).expanduser()] * bool(config.data.path)
    if not (paths or {"workdir", "config"} & {*flags} or request.workdir.is_dir()) or len(paths) > 2:
        raise InputError("give a run's workdir, a table of embeddings, or a clear and a protected table")
    paths = paths or [request.workdir]
    usual = paths[0] if auditing.is_run(paths) else Path("runs") / f"audit-{paths[-1].stem}"
    output = audit_files(Path(flags.get("output") or flags.get("workdir") or usual).expanduser())
    report = auditing.audit(paths, config)
    print(f"\n{report}", flush=True)
    write_audit(report, output, config.report.aliases)
    say(f"Wrote {output.page}, {output.figures} and, with the subjects' IDs, {output.speakers}")
    return 0
