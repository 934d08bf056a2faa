from dataclasses import replace

import jax
import numpy as np
import pytest
from reference import Network, loss_gradient, rate_at
from scipy.special import softmax
from small import small_corpus, small_table, train

from gbvvc_jax.config import load_settings
from gbvvc_jax.training import placement
from gbvvc_jax.training import trainer as trainers
from gbvvc_jax.training.draws import draw as plain_draw
from gbvvc_jax.training.draws import normal
from gbvvc_jax.training.learner import Learner
from gbvvc_jax.training.placement import Placement
from gbvvc_jax.training.protocol import protocol_of
from gbvvc_jax.training.record import trained_run
from gbvvc_jax.training.traced import traced
from gbvvc_jax.training.trainer import Trainer

draw = jax.jit(plain_draw, static_argnums=3)


class Reference:
    """One fold, step by step. It shares only the first weights and the order of rows with the product."""

    def __init__(self, table, number):
        self.corpus, self.config, self.run = table.corpus, table.recipe, table[number]
        self.start = Learner.of(self.config, self.corpus.subjects).initial_state(self.run.seed, 5)
        self.networks = {
            name: Network(
                getattr(self.config.model, name), self.start.blocks[name].variables, name != "encoder"
            )
            for name in ("encoder", "condition", "speaker")
        }
        self.rows, self.step = self.run.training.index[: self.run.training.size], 0
        x = self.corpus.features.astype(float)
        self.x = (x - x[self.rows].mean(0)) / x[self.rows].std(0)

    def batches(self, size, occasion):
        steps = -(-len(self.rows) // size)
        return self.rows[draw(self.run.seed, np.int32(occasion), self.run.group_sizes, steps * size)].reshape(
            -1, size
        )

    def sweep(self, head, size, encoder_learns, adversarial=False):
        encoder, own, speaker = (self.networks[name] for name in ("encoder", head, "speaker"))
        for rows in self.batches(size, self.step):
            speakers, embedding = self.corpus.subject[rows], encoder.forward(self.x[rows], encoder_learns)
            task = (self.run.known, speakers) if head == "speaker" else (np.ones(2, bool), speakers % 2)
            d = own.backward((0.2 if adversarial else 1) * loss_gradient(own.forward(embedding, True), *task))
            if adversarial:
                targets = None if self.config.dam.adversary == "entropy" else speakers
                d -= 0.8 * speaker.backward(
                    loss_gradient(speaker.forward(embedding, False), self.run.known, targets)
                )
            encoder.backward(d)
            for network in [own, encoder] if encoder_learns else [own]:
                network.update(
                    rate_at(self.step, self.config.optimizer), self.config.optimizer.name == "adam"
                )
            self.step += 1

    def probe(self):
        head = self.networks["probe"] = Network(self.config.model.speaker, self.start.first["probe"], True)
        z = self.networks["encoder"].forward(self.x, False)
        variance = z[self.rows].var(0)
        z = (z - z[self.rows].mean(0)) / np.sqrt(variance + 1e-5 * variance.max())
        batches = np.vstack([self.batches(16, -1 - epoch) for epoch in range(2)])
        for step, rows in enumerate(batches):
            head.backward(
                loss_gradient(head.forward(z[rows], True), self.run.known, self.corpus.subject[rows])
            )
            head.update(1e-3 * (1 + np.cos(np.pi * step / len(batches))), adam=True)

    def phase(self, name):
        if name.endswith("probe"):
            return self.probe()
        if name == "usm":
            self.networks["speaker"] = Network(self.config.model.speaker, self.start.first["speaker"], True)
        for _ in range(self.config.train.epochs):
            if name == "dam":
                self.sweep("speaker", 4, False)
                self.sweep("condition", 4, True, adversarial=True)
                self.sweep("condition", 4, True, adversarial=True)
            else:
                learns = name == "icm" or (name == "ism" and self.config.ism.train_encoder)
                self.sweep("condition" if name == "icm" else "speaker", 8, learns)

    def logits(self, head, rows):
        return self.networks[head].forward(self.networks["encoder"].forward(self.x[rows], False), False)


# Adam blows rounding up wherever the true gradient is zero, as it is for a bias before a normalization.
ADAM = {"optimizer.name": "adam", "optimizer.rate": 2e-3, "model.encoder": "12,8", "model.speaker": "8"}
OTHER_BRANCHES = {
    **ADAM,
    "dam.adversary": "cross_entropy",
    "ism.train_encoder": False,
    "train.balance": "none",
}


@pytest.mark.parametrize("changes", [{}, OTHER_BRANCHES])
def test_every_phase_agrees_with_the_reference_and_frozen_blocks_stand_still(changes):
    table = small_table(small_corpus(), changes)
    reference, run, phases = Reference(table, 3), table[3], table.protocol.phases
    moving = {
        "icm": {"encoder", "condition"},
        "ism": {"encoder", "speaker"} if table.recipe.ism.train_encoder else {"speaker"},
        "dam": {"encoder", "condition", "speaker"},
        "usm": {"speaker"},
    }
    with Trainer(table, phases, 1) as trainer:
        (wave,) = trainer.waves([3])
        for number, name in enumerate(phases):
            before = wave.progress()[3].state
            while wave.position.phase == number:
                wave.advance()
            reference.phase(name)
            _, state, record = wave.progress()[3]
            moved = {key.split(".")[1] for key in state if "." in key and (state[key] != before[key]).any()}
            assert moved == moving[name] if name in moving else moved <= {"probe"}
            assert state["step"] == reference.step
            for block, network in reference.networks.items():
                for (layer, leaf), expected in network.values.items():
                    collection = "batch_stats" if leaf in ("mean", "var") else "params"
                    ours = state[f"blocks.{block}.variables.{collection}.{layer}.{leaf}"]
                    np.testing.assert_allclose(ours, expected, atol=5e-3 if block == "probe" else 2e-4)
            if name in ("icm", "dam"):
                expected = softmax(reference.logits("condition", table.corpus.subject == 3), axis=1)
                np.testing.assert_allclose(
                    record[f"{name}.probabilities"][: len(expected)], expected, atol=2e-4
                )
            if name in ("ism", "usm"):
                rows = run.validation.index[: run.validation.size]
                named = np.where(run.known, reference.logits("speaker", rows), -np.inf).argmax(1)
                right = named == table.corpus.subject[rows]
                np.testing.assert_array_equal(record[f"{name}.right"][: len(rows)], right)
                assert record[f"{name}.curve.validation_accuracy"][-1] == pytest.approx(right.mean())


FAST = {
    **ADAM,
    "optimizer.schedule": "cosine",
    "train.restart": True,
    "train.noise": 0.7,
    "train.fewest_steps": 9,
    "dam.adversary": "class_entropy",
    "dam.domain_passes": 0,
    "dam.main_passes": 1,
}


def test_joint_training_agrees_with_the_reference_and_needs_no_earlier_phase(optimized):
    table = small_table(small_corpus(), FAST)
    reference, run = Reference(table, 3), table[3]
    encoder, condition, speaker = reference.networks.values()
    for step in range(27):  # 32 rows would give 8 steps a pass
        positions = draw(run.seed, np.int32(step // 9 * 9), run.group_sizes, 36).reshape(9, 4)[step % 9]
        rows = reference.rows[positions]
        noise = np.asarray(normal(run.seed, np.int32(step), np.arange(4), 5))
        speakers, z = table.corpus.subject[rows], encoder.forward(reference.x[rows] + 0.7 * noise, True)
        d = condition.backward(
            0.2 * loss_gradient(condition.forward(z, True), np.ones(2, bool), speakers % 2)
        )
        logits = speaker.forward(z, True)
        rivals = [run.known & (np.arange(6) % 2 == own % 2) for own in speakers]
        confusion = np.vstack([loss_gradient(logits[[n]], rivals[n]) for n in range(4)]) / 4
        encoder.backward(d - 0.8 * speaker.backward(confusion))
        speaker.backward(loss_gradient(logits, run.known, speakers))
        for network in (encoder, condition, speaker):
            network.update(1e-3 * (1 + np.cos(np.pi * step / 27)), adam=True)

    phases = {name: table.protocol.phases[name] for name in ("ism", "dam")}
    with Trainer(table, phases, 1) as trainer:
        after_ism = trainer.train([3])[3].state
        (wave,) = trainer.waves([3], phases=table.protocol.headline_only().phases)
        while not wave.done:
            wave.advance()
    np.testing.assert_equal(wave.progress()[3].state, after_ism)
    for block, network in reference.networks.items():
        for (layer, leaf), expected in network.values.items():
            ours = after_ism[f"blocks.{block}.variables.params.{layer}.{leaf}"]
            np.testing.assert_allclose(ours, expected, atol=2e-4)


def test_a_pass_takes_between_the_fewest_and_the_most_steps():
    (main,) = protocol_of(load_settings("fast").recipe).phases["dam"].passes
    assert [main.length(rows) for rows in (200, 6_400, 400_000)] == [30, 50, 100]


def test_the_papers_learning_rate():
    rates = Learner.of(load_settings("final").recipe, small_corpus().subjects).rate(
        np.int32([0, 5_000, 10_000, 110_000])
    )
    np.testing.assert_allclose(rates, [1e-9, 5e-5, 1e-4, 1e-4 * 0.99**10], rtol=1e-2)
    assert Learner.of(load_settings("released").recipe, small_corpus().subjects).rate(
        np.int32(10**6)
    ) == pytest.approx(1e-4)


@pytest.mark.parametrize(("balance", "width"), [("equal", 1), ("equal", 3), ("quarter", 1)])
def test_the_held_out_subject_cannot_touch_their_fold(balance, width):
    corpus, changes = small_corpus(), {"train.balance": balance}
    features = corpus.features.copy()
    features[corpus.subject == 1] = np.random.default_rng(1).normal(size=(9, 5)) * 1e30
    flipped = replace(corpus.subjects, labels=("a", "a", *corpus.subjects.labels[2:]))
    changed = replace(corpus, features=features, subjects=flipped)
    before, after = (
        train(small_table(each, changes), [0, 1, 2], jax.devices()[:1], width) for each in (corpus, changed)
    )
    for name, array in before[1].state.items():
        assert array.tobytes() == after[1].state[name].tobytes(), name
    for name, array in before[1].record.items():
        assert np.array_equal(array, after[1].record[name]) != name.endswith("probabilities"), name
    assert any(not np.array_equal(array, after[0].state[name]) for name, array in before[0].state.items())


@pytest.fixture(scope="module")
def alone():
    table = small_table(small_corpus())
    return train(table, range(7), jax.devices()[:1])


@pytest.mark.parametrize(("devices", "width"), [(1, 3), (2, 1), (4, 1)])
def test_a_fold_is_the_same_on_any_layout(alone, devices, width):
    table = small_table(small_corpus())
    together = train(table, range(7), jax.devices()[:devices], width)
    for number, expected in alone.items():
        arrays = together[number].state | together[number].record
        for name, array in (expected.state | expected.record).items():
            if width == 1:
                np.testing.assert_allclose(arrays[name], array, atol=1e-6, err_msg=name)
            elif "probe" not in name:  # see ADAM
                np.testing.assert_allclose(arrays[name], array, atol=1e-3, err_msg=name)
        for name in ("icm", "ism", "usm"):
            curve = f"{name}_probe.curve.probe_loss"
            np.testing.assert_allclose(arrays[curve], expected.record[curve], atol=1e-3)


def test_cutting_a_phase_into_calls_changes_no_bit(alone, monkeypatch):
    monkeypatch.setattr(trainers, "CALL_SECONDS", 1e-9)
    cut = train(small_table(small_corpus()), [6])[6]
    np.testing.assert_equal(cut._asdict(), alone[6]._asdict())


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("state", "blocks.encoder.variables.params.Dense_0.kernel", np.inf),
        ("record", "dam.probabilities", np.nan),
        ("record", "ism.curve.speaker_loss", np.nan),
        ("record", "icm.curve.condition_loss", 1e9),
    ],
)
def test_divergence_is_noticed(alone, part, name, value):
    table, healthy = small_table(small_corpus()), alone[0]
    assert not trained_run(table, table.protocol, table[0], healthy).record.failed
    arrays = getattr(healthy, part)
    broken = healthy._replace(**{part: {**arrays, name: np.full_like(arrays[name], value)}})
    record, models = trained_run(table, table.protocol, table[0], broken)
    assert record.failed and not models


class Accelerator:
    platform = "gpu"

    def memory_stats(self):
        return {"bytes_limit": 1000}


@pytest.mark.parametrize(
    ("devices", "bytes_per_run", "width"), [(1, 1, 79), (4, 1, 20), (1, 10, 40), (1, 5000, 1)]
)
def test_an_accelerator_takes_all_the_runs_that_fit_in_even_waves(devices, bytes_per_run, width):
    assert Placement.choose(79, bytes_per_run, devices=[Accelerator()] * devices).width == width


def test_a_cpu_takes_one_run_per_device():
    assert (Placement.choose(79, 1).wave, Placement.choose(3, 1).wave) == (4, 3)


def test_a_compiler_option_that_xla_has_dropped_is_left_out(monkeypatch):
    known = dict(placement.CPU_COMPILER_OPTIONS)
    monkeypatch.setitem(placement.CPU_COMPILER_OPTIONS, "xla_cpu_dropped", True)
    kept = placement._cpu_options.__wrapped__(jax.devices()[0])
    assert kept and kept.items() <= known.items()


def test_a_program_is_traced_once_unless_its_name_its_shapes_or_its_file_differ(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def times(factor, name, size=2):
        ones = np.ones(size, np.float32)
        return traced(jax.jit(lambda x: factor * x), [ones], name, jax.devices()[0]).call(ones)[0]

    assert [times(2, "a"), times(3, "a"), times(4, "b"), times(5, "a", 3)] == [2, 2, 4, 5]
    assert [times(6, None), times(7, None)] == [6, 7]
    for path in tmp_path.glob("gbvvc-jax/traced/*"):
        path.write_bytes(path.read_bytes()[:-1])
    assert times(8, "a") == 8
