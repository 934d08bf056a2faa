"""`gbvvc audit`: attack a run's embeddings, or a table's."""

from pathlib import Path

from gbvvc_jax import auditing
from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import is_store
from gbvvc_jax.report.privacy_audit import audit_files, write_audit
from gbvvc_jax.terminal import say


def audit(request: Request) -> int:
    config, flags = request.config, request.flags
    paths = [*request.paths] or [Path(config.data.path).expanduser()] * bool(config.data.path)
    if not (paths or {"workdir", "config"} & {*flags} or request.workdir.is_dir()) or len(paths) > 2:
        raise InputError("give a run's workdir, a table of embeddings, or a clear and a protected table")
    paths = paths or [request.workdir]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"no such file or folder: {missing[0]}")
    is_run = len(paths) == 1 and paths[0].is_dir() and not is_store(paths[0])
    usual = paths[0] if is_run else Path("runs") / f"audit-{paths[-1].stem}"
    output = audit_files(Path(flags.get("output") or flags.get("workdir") or usual).expanduser())
    report = auditing.audit_run(paths[0], config) if is_run else auditing.audit_tables(paths, config)
    print(f"\n{report}", flush=True)
    write_audit(report, output, config.report.aliases)
    say(f"Wrote {output.page}, {output.figures} and, with the subjects' IDs, {output.speakers}")
    return 0
