"""Finished workdirs with made-up probabilities, so that statistics and pages are tested without training."""

from dataclasses import replace

import numpy as np
from small import small_corpus

from gbvvc_jax import files
from gbvvc_jax.config import load_config
from gbvvc_jax.corpus.describe import positive_class
from gbvvc_jax.evaluation.accuracy import subject_figures, summarize
from gbvvc_jax.report.subject_lines import COLUMNS, DETECTORS
from gbvvc_jax.report.tables import ROW_KEYS, row_keys, write_blocks
from gbvvc_jax.training.splits import make_folds
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir

SPEAKER = {"ism_acc": 0.8, "usm_acc": 0.2, "icm_strong": 0.4, "ism_strong": 0.9, "usm_strong": 0.3}


def cohort(subjects=40, classes=2, effect=1.5, **fields):
    """Subjects' fields (`ids`, `labels`, `covariates`) may be given. Rows per subject tell no class."""
    corpus = small_corpus(subjects, classes, effect=effect)
    rows = corpus.second < 2
    arrays = {name: getattr(corpus, name)[rows] for name in ("features", "subject", "recording", "second")}
    return replace(corpus, subjects=replace(corpus.subjects, **fields), **arrays)


def made_up_run(path, corpus, changes=None, skill=3.0, seed=0, failed=(), **more_results):
    """`skill` is how far the true class's logit leads: one number, or ICM's and DAM's."""
    workdir, subjects = Workdir(path), corpus.subjects
    config = load_config("final", {"split.folds": 4, **(changes or {})})
    workdir.begin(config, corpus, None, None)
    random, truth, classes = np.random.default_rng(seed), subjects.class_numbers, subjects.classes
    positive = classes.index(positive_class(subjects, config.data.positive))
    logits = np.broadcast_to(skill, 2)[:, None] * np.eye(len(classes))[truth][:, None]
    logits = (logits + random.normal(size=logits.shape))[corpus.subject]  # [rows, detectors, classes]
    odds = np.exp(logits + 0.5 * random.normal(size=logits.shape))
    probabilities = (odds / odds.sum(2, keepdims=True)).astype(np.float32)

    folds = make_folds(subjects, config.split.folds, config.seed)[: config.split.limit or None]
    lines, blocks, rows_of = [], [], corpus.rows_by_subject()
    for number, fold in enumerate(folds, 1):
        for subject in fold:
            line = {"subject": subjects.ids[subject], "condition": subjects.labels[subject], "fold": number}
            lines.append(line)
            line["status"] = "failed" if number in failed else "ok"
            if number not in failed:
                rows = np.r_[rows_of[subject]]
                blocks.append((row_keys(corpus, rows), probabilities[rows].reshape(len(rows), -1)))
                line |= SPEAKER | {f"{model}_offset": 0 for model in DETECTORS}
                for model, own in zip(DETECTORS, probabilities[rows].swapaxes(0, 1), strict=True):
                    line |= {
                        f"{model}_{k}": v for k, v in subject_figures(own, truth[subject], positive).items()
                    }
    files.write_csv(workdir.subjects, COLUMNS, ([line.get(name) for name in COLUMNS] for line in lines))
    write_blocks(
        workdir.predictions, [*ROW_KEYS, *(f"{m}_p_{c}" for m in DETECTORS for c in classes)], blocks
    )
    files.write_csv(workdir.curves, ("fold", "phase", "curve", "epoch", "value"), [])
    scored = [line for line in lines if line["status"] == "ok"]
    columns = {name: [line[name] for line in scored] for name in COLUMNS}
    results = {
        "format_version": FORMAT_VERSION,
        **dict.fromkeys(("synthetic", "rows_are_recordings", "validation_shares_files"), False),
        **{"subjects": len(truth), "scored_subjects": len(scored), "rows": len(corpus.features)},
        **{"partial": len(scored) < len(truth), "folds": len(folds), "failed_folds": list(failed)},
        **{"classes": classes, "positive": classes[positive], "model": "none"},
        **summarize(columns, [label == classes[positive] for label in columns["condition"]]),
        **more_results,
    }
    workdir.finish(config, results)
    return workdir, corpus, config, results
