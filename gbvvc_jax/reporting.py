"""A run's `report.html`, put together from its workdir."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax.analysis import analyse
from gbvvc_jax.config import load_config
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.covariates import Covariate, parse_numbers
from gbvvc_jax.features.store import read_store
from gbvvc_jax.fields import reporting
from gbvvc_jax.report import figure_tables as tables
from gbvvc_jax.report import plots
from gbvvc_jax.report.aliases import aliases, write_key
from gbvvc_jax.report.blocks import Block, Number, Section, Table, Text
from gbvvc_jax.report.card import write_card
from gbvvc_jax.report.embeddings import embeddings
from gbvvc_jax.report.findings import Results, chosen, findings, hedged
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.privacy import privacy_finding, privacy_sections
from gbvvc_jax.report.provenance import public_notes, settings
from gbvvc_jax.report.reading import DETECTORS, read_curves, read_held_out, read_results
from gbvvc_jax.report.summary import cautions
from gbvvc_jax.training.splits import validation_rows
from gbvvc_jax.workdir import Workdir

FEWEST_IN_A_MEAN = 3
MODELS = (
    "ICM learns the condition alone. ISM learns to name the speakers. DAM learns the condition while an "
    "adversary makes it forget them, and USM tries to name them again from DAM's embedding. A subject is "
    "scored only by models that never saw her. Intervals allow for the choice of subjects, and for folds "
    "that share their training subjects. They leave out what other seeds or settings would change. For the "
    "AUC, scores are first corrected for the classes that their fold held out."
)


def report(workdir: str | Path, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Analyse a finished run again, write its report, and return what `results.json` now holds.

    `changes` may set `data.severity` and `report.*`. Columns named before stay named; IDs are hidden again.
    """
    folder, changes = Workdir(Path(workdir).expanduser()), changes or {}
    results = read_results(folder)
    config = load_config(folder.config(), {"report.aliases": True, **changes})
    if fixed := sorted(changes.keys() - reporting.FIELDS.keys()):
        raise InputError(
            f"a report cannot change {fixed[0]}, only {', '.join(reporting.FIELDS)}. To correct or add "
            f"covariates, repeat the run's own command"
        )
    with folder.claimed():
        corpus = read_store(folder.store)
        results |= analyse(folder, corpus, config, results)
        write_card(folder, results)
        write_report(folder, corpus, config, results)
        folder.finish(config, results)
    return results


def write_report(workdir: Workdir, corpus: Corpus, config: ConfigDict, results: Results) -> None:
    """`report.html`, its plots and tables in `report/`, and the key to its aliases."""
    run = _Run(workdir, corpus, config, results)
    sections = [Section("Findings", list(run.findings()))]
    if results["statistics"]:
        sections += [
            Section("Detection", list(run.detection())),
            Section("Baselines", list(run.baselines())),
            Section("Severity", list(run.severity())),
            Section("Subjects", list(run.subjects())),
            Section("Training", list(run.training())),
        ]
    if results.get("privacy"):
        sections += privacy_sections(results)
    sections += [Section("Data", list(run.data())), Section("Config", list(run.settings()))]
    sizes = ", ".join(f"{count} {name}" for name, count in sorted(Counter(corpus.subjects.labels).items()))
    subtitle = f"{results['subjects']} subjects ({sizes}), {results['rows']:,} rows, {results['folds']} folds"
    title = "Does speech reveal the condition?" + " (SYNTHETIC data)" * results["synthetic"]
    write_key(workdir.aliases, corpus.subjects.ids, run.aliases)
    write_page(workdir.report, title, sections, subtitle)


class _Run:
    """Each method gives a section's blocks. The scored subjects are in the order of their shown names."""

    def __init__(self, workdir: Workdir, corpus: Corpus, config: ConfigDict, results: Results):
        self.workdir, self.corpus, self.config, self.results = workdir, corpus, config, results
        self.public, self.aliases = config.report.aliases, aliases(corpus)
        self.names = np.array(self.aliases if self.public else corpus.subjects.ids)
        self.classes = corpus.subjects.classes
        self.positive = self.classes.index(results["positive"])
        held_out = read_held_out(workdir, results)
        numbers = held_out.numbers(corpus.subjects.ids)
        order = np.argsort(self.names[numbers])
        self.numbers, self.truth, self.fold = numbers[order], held_out.truth[order], held_out.fold[order]
        self.scores = {model: scores.among(order) for model, scores in held_out.scores.items()}

    def findings(self) -> Iterator[Block]:
        warnings = cautions(self.results, name_folds=not self.public)
        if self.results["synthetic"]:
            warnings.insert(0, "The voices are SYNTHETIC. These figures say nothing about real speech.")
        if not self.public:
            warnings.insert(0, "This page names subjects and files. Do not pass it on.")
        warnings += [note for note in self._notes() if note.startswith("Split ")]
        yield from (Text(warning, warning=True) for warning in warnings)
        yield from findings(self.results)
        if self.results.get("privacy"):
            yield hedged(privacy_finding(self.results), self.results)

    def detection(self) -> Iterator[Block]:
        results = self.results
        yield from (Text(MODELS), tables.paper(results), tables.detectors(results))
        if results["statistics"]["dam"]["auc"]:
            yield plots.roc_and_calibration(self.scores, self.truth == self.positive)
        yield from (plots.confusion(results), tables.confusion(results))
        if (results.get("permutation") or {}).get("p_value") is not None:
            yield plots.permutation(results["permutation"])
        if results.get("seeds"):
            yield tables.seeds(results)

    def baselines(self) -> Iterator[Block]:
        if self.results["baselines"]:
            yield tables.baselines(self.results)
        yield from (t for t in (tables.covariates(self.results), tables.subgroups(self.results)) if t.rows)

    def severity(self) -> Iterator[Block]:
        if not self.results["severity"]:
            return
        yield tables.severity(self.results, FEWEST_IN_A_MEAN if self.public else 1)
        name = self.results["severity"]["column"]
        values = parse_numbers(self.corpus.subjects.covariates[name])[self.numbers]
        values[self.truth != self.positive] = np.nan
        bands = Covariate(name, np.where(np.isnan(values), "", np.char.mod("%g", values)), values).groups()
        if bands := {band: members for band, members in bands.items() if members.sum() >= FEWEST_IN_A_MEAN}:
            yield plots.severity(self.scores, self.positive, bands, name)

    def subjects(self) -> Iterator[Block]:
        yield plots.subject_scores(self.scores, self.truth, self.classes)
        header = ["Subject", "Class"]
        columns: list[list[Any]] = [self.names[self.numbers].tolist(), [self.classes[n] for n in self.truth]]
        for model in DETECTORS:
            vote, score, accuracy, *_ = self.scores[model]
            header += [f"{model.upper()} {figure}" for figure in ("score", "rows right", "vote")]
            columns.append([Number(value) for value in score.tolist()])
            # With all its digits, a share would tell how many rows she has.
            columns.append([Number(value, ".0%") for value in accuracy.round(2).tolist()])
            columns.append(np.where(vote == self.truth, "right", "wrong").tolist())
        caption = "Every scored subject" + ", under an alias" * self.public
        yield Table("subjects", caption, header, list(zip(*columns, strict=True)), folded=True)

    def training(self) -> Iterator[Block]:
        if curves := read_curves(self.workdir, set(self.fold.tolist())):
            yield plots.curves(curves)
        if selection := self.results.get("selection"):
            yield Text(chosen(selection))
            if len((table := tables.selection(self.results)).rows) > 1:
                yield table
        corpus, fold = self.corpus, self.fold[0]
        unseen = validation_rows(corpus, self.config.split.validation, self.config.seed)
        unseen |= np.isin(corpus.subject, self.numbers[self.fold == fold])
        yield embeddings(corpus, self.workdir.fold(fold - 1), unseen, np.argsort(self.aliases))

    def data(self) -> Iterator[Block]:
        caption = "What was read, and what went unused." + " The run's run.json has the names." * self.public
        yield Table(
            "excluded", caption, ("Note",), [[line] for line in self._notes() or ["Nothing was excluded."]]
        )
        names, missing = self.corpus.feature_names, np.isnan(self.corpus.features).sum(0).tolist()
        rows = list(zip(names, missing, strict=True))
        caption = f"The {len(names):,} features. The detectors get nothing else."
        yield Table("features", caption, ("Feature", "Missing cells"), rows, folded=len(rows) > 20)

    def _notes(self) -> list[str]:
        notes = self.workdir.saved()["notes"]
        return public_notes(notes) if self.public else list(notes)

    def settings(self) -> Iterator[Block]:
        saved = self.workdir.saved()
        shown, usual = settings(saved["config"], self.public), settings({}, self.public)
        rows = [[name, value, usual.get(name)] for name, value in shown.items()]
        header = ("Field", "Value", "In the paper's model")
        if changed := [row for row in rows if row[1] != row[2]]:
            yield Table("config_changes", "Where the run differs from the paper's model", header, changed)
        yield Table("config", "Every field", header, rows, folded=True)
        yield Table("versions", "Versions", ("Package", "Version"), [*saved["versions"].items()], folded=True)
