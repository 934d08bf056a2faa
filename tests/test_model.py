from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats
from sklearn.covariance import ledoit_wolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gbvvc_jax.config import load_config
from gbvvc_jax.model import networks
from gbvvc_jax.model.arrays import flatten
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.linear_probe import fit_lda, moments, shrunk_covariance
from gbvvc_jax.model.losses import cross_entropy, entropy_bits, mask_absent
from gbvvc_jax.model.networks import Stack, initial_variables
from gbvvc_jax.model.product import product
from gbvvc_jax.model.reversal import reverse_gradient
from gbvvc_jax.storage.models import load_model

random = np.random.default_rng(0)


def test_a_model_scores_where_jax_has_no_cpu(monkeypatch):
    """As under JAX_PLATFORMS=cuda."""
    model, devices = load_model(Path(__file__).parent / "released/v1/models/table"), jax.local_devices()
    expected = model.probabilities(np.ones((2, 3)))

    def without_cpu(backend=None):
        if backend:
            raise RuntimeError(f"Unknown backend {backend}")
        return devices

    monkeypatch.setattr(jax, "local_devices", without_cpu)
    np.testing.assert_array_equal(model.probabilities(np.ones((2, 3))), expected)


def test_reversal_under_jit_and_vmap_with_a_traced_strength():
    x, strengths = random.normal(size=(4, 3)).astype(np.float32), np.float32([0, 0.2, 1, 3])
    both = jax.value_and_grad(lambda x, strength: jnp.sin(reverse_gradient(x, strength)).sum(), (0, 1))
    value, (gradient, of_strength) = jax.jit(jax.vmap(both))(x, strengths)
    np.testing.assert_allclose(value, np.sin(x).sum(1), atol=1e-6)
    np.testing.assert_allclose(gradient, -strengths[:, None] * np.cos(x), atol=1e-6)
    np.testing.assert_array_equal(of_strength, 0)


def test_product_gradients():
    x, kernel, weights = (random.normal(size=shape).astype(np.float32) for shape in [(4, 5), (5, 3), (4, 3)])
    gradients = jax.jit(jax.grad(lambda x, kernel: (product(x, kernel) * weights).sum(), (0, 1)))(x, kernel)
    np.testing.assert_allclose(gradients[0], weights @ kernel.T, atol=1e-5)
    np.testing.assert_allclose(gradients[1], x.T @ weights, atol=1e-5)


def test_losses_ignore_absent_speakers():
    logits, present = 5 * random.normal(size=(6, 4)).astype(np.float32), np.array([True, False, True, True])
    log_p = special.log_softmax(logits[:, present].astype(float), axis=1)
    masked = mask_absent(logits, present)
    np.testing.assert_allclose(cross_entropy(masked, np.full(6, 2)), -log_p[:, 1], atol=1e-5)
    np.testing.assert_allclose(entropy_bits(masked), stats.entropy(np.exp(log_p), base=2, axis=1), atol=1e-5)
    gradient = jax.grad(lambda x: entropy_bits(mask_absent(x, present)).sum())(logits)
    assert np.isfinite(gradient).all()
    np.testing.assert_array_equal(gradient[:, 1], 0)


def test_the_papers_encoder_starts_glorot_uniform():
    variables = initial_variables(Stack(load_config("final").model.encoder), 38, np.random.default_rng(0))
    kernels = [layer["kernel"] for name, layer in variables["params"].items() if "Dense" in name]
    assert [kernel.shape for kernel in kernels] == [(38, 256), (256, 128), *[(128, 128)] * 5]
    for kernel in kernels:
        limit = np.sqrt(6 / sum(kernel.shape))
        assert stats.kstest(kernel.ravel(), stats.uniform(-limit, 2 * limit).cdf).pvalue > 1e-3
    assert len(variables["batch_stats"]) == 3
    for name, running in variables["batch_stats"].items():
        assert (running["var"] == 1).all() and (variables["params"][name]["scale"] == 1).all()
        assert not running["mean"].any() and not variables["params"][name]["bias"].any()


@pytest.mark.parametrize("rows", [8, 200])
def test_shrinkage_is_ledoit_and_wolfs(rows):
    x = (random.normal(size=(rows, 10)) @ random.normal(size=(10, 10))).astype(np.float32)
    padded = np.vstack([x, np.zeros((7, 10), np.float32)])
    expected, _ = ledoit_wolf(x.astype(float), assume_centered=True)
    np.testing.assert_allclose(shrunk_covariance(padded, jnp.float32(rows)), expected, atol=1e-4)


def test_lda_agrees_with_scikit_learn_whatever_the_padding_holds():
    targets = random.choice([0, 1, 3], 3000, p=[0.2, 0.3, 0.5])
    x = ((random.normal(size=(3000, 6)) + np.eye(6)[targets]) @ (np.eye(6) + 0.3)).astype(np.float32)
    real = np.arange(3000) < 2900
    x[~real] = np.inf
    mean, scale = moments(x, real)
    np.testing.assert_allclose(mean[0], x[real].mean(0), atol=1e-5)
    np.testing.assert_allclose(scale[0], x[real].std(0), rtol=1e-3)
    standard = np.asarray((x - mean) / scale)
    weights, offsets = fit_lda(standard, targets, real, classes=4)
    ours = special.softmax(standard[real] @ weights + offsets, axis=1)
    theirs = LinearDiscriminantAnalysis().fit(x[real], targets[real]).predict_proba(x[real])
    np.testing.assert_allclose(ours[:, [0, 1, 3]], theirs, atol=0.02)
    assert not ours[:, 2].any()


def test_a_variable_of_an_unknown_kind_does_not_start_at_zero(monkeypatch):
    monkeypatch.delitem(networks.STARTS, "scale")
    with pytest.raises(NotImplementedError, match="'scale'"):
        initial_variables(Stack("4,N"), 3, np.random.default_rng(0))


def test_all_but_the_kernels_start_as_in_flax():
    stack = Stack("4,N", 2, Bottleneck("vq", 2, 3))
    ours = flatten(initial_variables(stack, 3, np.random.default_rng(0)))
    for name, expected in flatten(jax.jit(stack.init)(jax.random.key(0), np.zeros((1, 3), "f"))).items():
        assert name.endswith("kernel") or np.array_equal(ours[name], expected), name
