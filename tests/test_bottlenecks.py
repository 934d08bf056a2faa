import math

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from small import SMALL, frame_of, small_corpus, small_table

import gbvvc_jax
from gbvvc_jax.model.bottlenecks import Bottleneck, Quantizer
from gbvvc_jax.model.networks import Stack, apply_frozen, apply_training, initial_variables
from gbvvc_jax.privacy.bottleneck import budget
from gbvvc_jax.training.learner import Batch, Learner

pytestmark = pytest.mark.usefixtures("blank_plots")


def test_the_quantizer_follows_its_equations():
    random = np.random.default_rng(0)
    book, sums, counts = *[random.normal(size=(6, 3)) / 2] * 2, np.ones(6)
    variables = {"batch_stats": {"codebook": book, "sums": sums, "counts": counts}}

    @jax.jit
    def learn(variables, x, pull):
        def loss(x):
            code, moved = Quantizer(6).apply(variables, x, True, mutable=["batch_stats", "penalties"])
            return (code * pull).sum() + moved.pop("penalties")["commitment"][0], (code, moved)

        return jax.grad(loss, has_aux=True)(x)

    for _ in range(5):
        x, pull = random.normal(size=(2, 40, 3)).astype("f")
        nearest = cdist(x, book).argmin(1)
        frozen = Quantizer(6).apply(variables, x, False)
        assert len(np.unique(frozen, axis=0)) == len(set(nearest))  # no trace of x, even in the last bit
        gradient, (code, variables) = learn(variables, x, pull)
        np.testing.assert_allclose(code, book[nearest], 1e-4)
        np.testing.assert_allclose(gradient, pull + 0.5 * (x - book[nearest]) / x.size, atol=1e-5)
        counts = 0.99 * counts + 0.01 * np.bincount(nearest, minlength=6)
        sums = 0.99 * sums + 0.01 * np.eye(6)[nearest].T @ x
        book = sums / counts[:, None]
        np.testing.assert_allclose(variables["batch_stats"]["codebook"], book, 1e-4)


def test_the_quantizer_uses_its_codes_wherever_the_rows_move():
    random = np.random.default_rng(0)
    variables = initial_variables(stack := Stack("8", 4, Bottleneck("vq", 4, 48)), 5, random)
    step = jax.jit(lambda variables, x: variables | apply_training(stack, variables, x)[1])
    for number in range(400):
        x = (random.normal(size=(128, 5)) + min(number, 200) / 50).astype("f")
        variables = step(variables, x)
        assert np.abs(variables["batch_stats"]["Quantizer_0"]["codebook"]).max() < 20
    assert len(np.unique(apply_frozen(stack, variables, random.normal(4, size=(2000, 5))), axis=0)) >= 44


@pytest.mark.parametrize("scale", [1e-3, 1e6])
def test_laplace_noise_spends_its_epsilon_on_the_two_farthest_rows(scale):
    noise = np.random.default_rng(0).laplace(size=(400_000, 2)).astype("f")
    layer, rows = Bottleneck("laplace", 2, epsilon=1.5), np.ones((400_000, 1), "f") * np.float32([scale, 0])
    outputs = [np.asarray(layer.apply(x, False, noise)) for x in (rows, -rows)]
    np.testing.assert_allclose(np.abs(outputs).sum(2), 1, 1e-5)
    assert (outputs[0][:, 0] < 0).mean() == pytest.approx(stats.laplace(1, 2 / 1.5).cdf(0), abs=0.003)
    ours, theirs = (np.histogram(np.arctan2(*z.T), 16, (-np.pi, np.pi))[0] for z in outputs)
    assert 1 < np.abs(np.log(ours / theirs)).max() < 1.5 + 0.05


def test_a_subjects_budget_is_the_lesser_composition():
    assert budget(4, 100).epsilon_per_subject == budget(4, 100).epsilon_per_subject_advanced == 400
    expected = 0.1 * math.sqrt(2 * 1000 * math.log(1e5)) + 1000 * 0.1 * (math.exp(0.1) - 1)
    assert budget(0.1, 1000).epsilon_per_subject_advanced == pytest.approx(expected)
    assert budget(1e4, 5).epsilon_per_subject_advanced == 5e4


@pytest.mark.parametrize("adversary", ["entropy", "class_entropy", "cross_entropy"])
@pytest.mark.parametrize("kind", ["linear", "vq", "laplace"])
def test_each_bottleneck_learns_against_each_adversary_under_vmap(kind, adversary):
    changes = {
        "bottleneck.kind": kind,
        "bottleneck.width": 3,
        "dam.adversary": adversary,
        "dam.weights": "0,1",
    }
    corpus = small_corpus(10)
    table = small_table(
        corpus, {**changes, "model.encoder": "6", "model.speaker": "6", "dam.domain_passes": 0}
    )
    learner = Learner.of(table.recipe, corpus.subjects)
    runs = [table[number] for number in (0, 11)]  # one fold; only the adversary, and none
    blocks = jax.device_put(learner.initial_state(runs[0].seed, 5).blocks)
    rows = runs[0].training.index[::9][:4]
    batch = Batch(corpus.features[rows], corpus.subject[rows], np.int32(0), np.float32(0.1))

    def kernel(run):
        updated, _ = learner.step(table.protocol.phases["dam"].passes[0], run, blocks, batch)
        return updated["encoder"].variables["params"]["Dense_0"]["kernel"]

    against, without = jax.jit(jax.vmap(kernel))(jax.tree.map(lambda *x: np.stack(x), *runs))
    first = blocks["encoder"].variables["params"]["Dense_0"]["kernel"]
    assert (
        min(np.abs(a - b).max() for a, b in ((against, first), (without, first), (against, without))) > 1e-5
    )


def test_a_noisy_model_draws_fresh_noise_and_a_quantized_one_reports_its_codes(tmp_path):
    corpus, changes = (
        small_corpus(),
        {**SMALL, "split.folds": 2, "bottleneck.width": 3, "bottleneck.codes": 5},
    )
    noisy = gbvvc_jax.run_experiment(
        corpus, "final", {**changes, "bottleneck.kind": "laplace"}, workdir=tmp_path
    )
    assert noisy.figures["bottleneck"]["epsilon_per_subject"] == 3 * 15
    first, second = (
        gbvvc_jax.embed(tmp_path, frame_of(corpus)).filter(like="z").to_numpy() for _ in range(2)
    )
    assert first.shape == (57, 3) and (first != second).all()
    first, second = (gbvvc_jax.predict(tmp_path, frame_of(corpus))[0].score for _ in range(2))
    assert (first != second).all()

    quantized = gbvvc_jax.run_experiment(corpus, "final", {**changes, "bottleneck.kind": "vq"})
    figures = quantized.figures["bottleneck"]
    assert 1 <= figures["perplexity"] <= figures["codes_used"] <= 5
    codebook = quantized.model.weights["encoder.batch_stats.Quantizer_0.codebook"]
    assert not cdist(quantized.model.embeddings(corpus.features), codebook).min(1).any()
