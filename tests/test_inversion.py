import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group
from voices import voices

from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy.alignment import procrustes, sinkhorn, wasserstein_procrustes
from gbvvc_jax.privacy.backends import unit_length
from gbvvc_jax.privacy.inversion import audit_inversion


def test_procrustes_against_scipy():
    protected, clear = np.random.default_rng(0).normal(size=(2, 50, 6))
    assert procrustes(protected, clear) == pytest.approx(orthogonal_procrustes(protected, clear)[0])


def test_sinkhorn_has_unit_marginals_and_survives_large_costs():
    cost = np.random.default_rng(0).random((20, 20))
    assert sinkhorn(cost, 0.3).sum(0) == pytest.approx(1)
    assert sinkhorn(1e4 * cost.astype(np.float32), 0.05).sum(1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_wasserstein_procrustes_needs_no_pairs(seed):
    """The two sets are different recordings of the same speakers, so no row has a partner."""
    rows = voices(speakers=10, recordings=2, rows=20, width=8, noise=0.2, seed=seed)
    rotation = ortho_group.rvs(8, random_state=seed)
    clear, other = (unit_length(rows.values[rows.recording == side]) for side in (0, 1))
    found = wasserstein_procrustes(np.random.default_rng(seed).permutation(other) @ rotation, clear)
    speaker = rows.speaker[rows.recording == 0]
    assert (speaker[(clear @ (other @ rotation @ found).T).argmax(1)] == speaker).mean() > 0.95


def test_a_rotation_is_undone_and_noise_is_not():
    clear = voices(rows=1, noise=0.3)._replace(group=None)
    rotated = clear._replace(values=clear.values @ ortho_group.rvs(6, random_state=0))
    attacks = audit_inversion(clear, rotated.take(np.arange(96)[::-1])).attacks
    assert attacks.pop("none").acc.value < 0.3
    assert len(attacks) == 5 and all(own.acc.value == 1 and own.eer.value < 0.06 for own in attacks.values())

    noise = audit_inversion(clear, clear._replace(values=np.random.default_rng(1).normal(size=(96, 3))))
    assert noise.chance_acc == pytest.approx(1 / 12) and "none" not in noise.attacks
    assert noise.attacks["procrustes"].acc.value < 0.2 and noise.attacks["procrustes"].eer.value > 0.4


def test_regression_undoes_a_stretch():
    clear = voices(rows=1, noise=0.3)._replace(group=None)
    attacks = audit_inversion(clear, clear._replace(values=clear.values * np.logspace(0, 5, 6))).attacks
    assert attacks["procrustes"].acc.value < 0.5 and attacks["regression"].acc.value == 1


def test_constant_embeddings_give_chance():
    clear = voices(speakers=8, rows=1)._replace(group=None)
    figures = audit_inversion(clear, clear._replace(values=np.ones((32, 1))))
    assert all((own.acc.value, own.eer.value) == (0.25, 0.5) for own in figures.attacks.values())


def test_too_few_speakers_and_unrelated_sets():
    clear = voices(speakers=6)
    assert "too few" in audit_inversion(clear, clear).reason
    with pytest.raises(InputError, match="share no"):
        audit_inversion(clear, clear._replace(recording=clear.recording + 10))
