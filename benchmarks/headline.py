"""Training and evaluating the headline detector alone, for benchmarks that repeat a study many times."""

from gbvvc_jax.commands.steps.finish import evaluate_run
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.types import Evaluation, Retraining
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.support import runtime
from gbvvc_jax.training.learner import Learner
from gbvvc_jax.training.record import TrainedRun, trained_run
from gbvvc_jax.training.runs import MAIN, RunTable
from gbvvc_jax.training.trainer import Trainer


class Headline(Trainer):
    """Compiles once. With `train.components`, it then takes any corpus of the same shape."""

    def __init__(self, corpus: Corpus, settings: Settings, learner: Learner | None = None):
        runtime.start()
        self.settings, table = settings, RunTable(corpus, settings.recipe, settings.data.positive)
        super().__init__(table, table.protocol.headline_only().phases, len(table.folds), learner=learner)

    def folds(self, corpus: Corpus) -> list[TrainedRun]:
        self.table = table = RunTable(corpus, self.settings.recipe, self.settings.data.positive)
        table.protocol, numbers = (
            table.protocol.headline_only(),
            [table.candidates(MAIN, n)[0] for n in table.folds],
        )
        runs = []
        for wave in self.waves(numbers):
            while not wave.done:
                wave.advance()
            finished = zip(wave.runs, wave.progress().values(), strict=True)
            runs += [trained_run(table, table.protocol, *pair) for pair in finished]
        return runs

    def evaluate(self, corpus: Corpus) -> Evaluation:
        records = [[run.record] for run in self.folds(corpus)]
        return evaluate_run(self.table.predictions(MAIN, records), self.settings, Retraining())
