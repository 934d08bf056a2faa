"""All that is made of a run's trained folds: figures, statistics, privacy, the model and the report."""

from gbvvc_jax.analysis import analyse
from gbvvc_jax.model_files import load_model, save_model
from gbvvc_jax.records import Records
from gbvvc_jax.report.card import write_card
from gbvvc_jax.report.results import write_results
from gbvvc_jax.run_privacy import run_privacy
from gbvvc_jax.terminal import say


def conclude_run(records: Records) -> None:
    table, workdir = records.table, records.workdir
    corpus, config = table.corpus, table.config
    results = write_results(records)
    results["privacy"] = run_privacy(workdir, corpus, config)
    results |= analyse(workdir, corpus, config, results)
    if results["model"] == "saved":
        save_model(load_model(workdir.fold(table.final)), workdir.model)
    write_card(workdir, results)
    workdir.report.unlink(missing_ok=True)  # it would tell of earlier results
    workdir.finish(config, results)
    try:
        from gbvvc_jax.reporting import write_report
    except ModuleNotFoundError as error:  # a GPU host may have nothing but JAX
        say(f"No report or baselines without {error.name}: run `gbvvc report` on this workdir elsewhere")
    else:
        write_report(workdir, corpus, config, results)
