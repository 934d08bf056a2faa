from collections import Counter
from dataclasses import replace

import jax
import numpy as np
import pytest
from made_up import made_up_evaluation
from scipy import stats
from small import small_corpus, small_table

from gbvvc_jax.fields.recipe import SplitSettings
from gbvvc_jax.training.draws import draw, laplace, normal
from gbvvc_jax.training.partition import Rows, validation_rows
from gbvvc_jax.training.runs import MAIN, Variant
from gbvvc_jax.training.split import make_folds

SEED = np.uint32([0, 0])


def real(rows):
    return rows.index[: rows.size]


@pytest.mark.parametrize("seed", range(20))
def test_no_subject_or_recording_is_on_two_sides(seed):
    random = np.random.default_rng(seed)
    subjects, classes = int(random.integers(8, 20)), int(random.integers(2, 5))
    corpus = small_corpus(subjects, classes, recordings=int(random.integers(1, 6)))
    folds = int(random.choice([0, 2, 3, subjects]))
    table = small_table(corpus, {"seed": seed, "split.folds": folds})
    assert len(table.numbers(MAIN)) == (folds or subjects) + 1
    assert sorted(np.concatenate(table.partition(MAIN).held_out)) == list(range(subjects))
    for number, held_out in enumerate(table.partition(MAIN).held_out):
        run = table[number]
        training, validation, tested = real(run.training), real(run.validation), real(run.held_out)
        assert sorted([*training, *validation, *tested]) == list(range(len(corpus.subject)))
        assert set(corpus.subject[tested]) == set(held_out) == set(np.flatnonzero(~run.known))
        assert not set(corpus.subject[run.training.index]) & set(held_out)  # padding included
        assert not set(corpus.recording[training]) & set(corpus.recording[validation])
        assert len(run.group_sizes) == classes and run.group_sizes.all()
        np.testing.assert_allclose(run.mean[0], corpus.features[training].mean(0), atol=1e-5)
        np.testing.assert_allclose(run.scale[0], corpus.features[training].std(0), rtol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_lambda_and_epochs_are_chosen_on_subjects_who_neither_train_nor_are_held_out(seed):
    corpus = small_corpus(12 + seed, classes=2 + seed % 2)
    changes = {"seed": seed, "split.folds": seed % 3 * 2, "dam.weights": "0.5,1", "stats.permutations": 1}
    table = small_table(corpus, changes)
    for number in table.numbers(MAIN, *table.permutations):
        run = table[number]
        parts = run.training, run.validation, run.held_out, run.set_aside
        assert sorted(np.concatenate([real(rows) for rows in parts])) == list(range(len(corpus.subject)))
        trained, validated, held_out, aside = (set(corpus.subject[real(rows)]) for rows in parts)
        assert trained == validated == set(np.flatnonzero(run.known)) and not aside & (trained | held_out)
        subjects = corpus.subject[real(run.set_aside)]
        per_class = np.bincount(run.label[subjects], run.row_share[subjects])
        np.testing.assert_allclose(per_class, [1 / (2 + seed % 2)] * (2 + seed % 2), 1e-5)


def test_a_further_seed_is_a_separate_run_and_a_permutation_moves_whole_subjects():
    corpus, changes = small_corpus(12), {"split.folds": 3, "dam.weights": "0.5,1"}
    table = small_table(corpus, {**changes, "stats.seeds": 3, "stats.permutations": 40})
    numbers = table.numbers(*table.repeats, *table.permutations)
    assert len(set(numbers)) == len(numbers) == 2 * (1 + 3 * 43)
    assert len({str(jax.tree.map(np.shape, table[number])) for number in numbers}) == 1  # one program
    separate = small_table(corpus, {**changes, "seed": 2})
    for ours, theirs in zip(table.numbers(Variant(2)), separate.numbers(MAIN), strict=False):
        assert table.key(ours) == separate.key(theirs)._replace(variant=Variant(2))
        np.testing.assert_equal(
            *(
                [real(part) if isinstance(part, Rows) else part for part in run]
                for run in (table[ours], separate[theirs])
            )
        )
    splits = [table.partition(variant) for variant in table.permutations]
    assert len({split.labels.tobytes() for split in splits}) > 35
    for split in splits:
        assert [split.labels[fold].sum() for fold in split.held_out[:3]] == [2, 2, 2]
    assert np.mean([split.labels == corpus.subjects.class_numbers for split in splits]) == pytest.approx(
        0.5, abs=0.07
    )


@pytest.mark.parametrize(("noise", "distribution"), [(normal, "norm"), (laplace, "laplace")])
def test_noise_has_its_distribution_and_is_new_at_each_step(noise, distribution):
    first, second = (np.asarray(noise(SEED, np.int32(step), np.arange(2000), 10)) for step in (0, 1))
    assert stats.kstest(first.ravel(), distribution).pvalue > 1e-3
    assert np.abs(np.corrcoef(np.hstack([first, second]).T) - np.eye(20)).max() < 0.1


def test_folds_are_stratified():
    subjects = small_corpus(23, 3).subjects
    counts = np.array(
        [
            np.bincount(subjects.class_numbers[fold], minlength=3)
            for fold in make_folds(subjects, SplitSettings(folds=5), 0)
        ]
    )
    assert np.ptp(counts, axis=0).max() <= 1 and np.ptp(counts.sum(1)) <= 1


@pytest.mark.parametrize(("recordings", "kept"), [(1, 0), (2, 1), (3, 1), (5, 2), (10, 3), (15, 5), (20, 6)])
def test_thirty_percent_of_recordings_validate(recordings, kept):
    corpus = small_corpus(recordings=recordings)
    chosen = validation_rows(corpus, 0.3, seed=1)
    assert [len(set(corpus.recording[rows][chosen[rows]])) for rows in corpus.rows_by_subject()] == [kept] * 6


def test_quarter_drops_training_rows_of_the_positive_class_only():
    corpus = small_corpus(20, recordings=20)
    whole, cut = (small_table(corpus, {"train.balance": balance})[1] for balance in ("none", "quarter"))
    before, after = (np.bincount(corpus.subject[real(run.training)] % 2) for run in (whole, cut))
    assert after[0] == before[0] and after[1] / before[1] == pytest.approx(0.75, abs=0.01)
    np.testing.assert_array_equal(real(cut.held_out), real(whole.held_out))


@pytest.mark.parametrize("sizes", [[1], [37], [5, 64], [1, 2, 30]])
def test_groups_take_turns_and_use_every_row_before_any_twice(sizes):
    drawn = np.asarray(draw(SEED, np.int32(3), np.int32(sizes), 200))
    for group, size in enumerate(sizes):
        own = drawn[group :: len(sizes)] - sum(sizes[:group])
        for lap in own[: len(own) // size * size].reshape(-1, size):
            assert sorted(lap) == list(range(size))
    np.testing.assert_array_equal(draw(SEED, np.int32(3), np.int32(sizes), 77), drawn[:77])


def test_every_order_is_equally_likely():
    orders = np.asarray(
        jax.vmap(lambda step: draw(SEED, step, np.int32([4]), 8))(np.arange(20_000, dtype=np.int32))
    )
    two_laps = Counter(map(bytes, orders))
    assert len(two_laps) == 24**2
    assert stats.chisquare(list(two_laps.values())).pvalue > 1e-3
    long = np.asarray(draw(SEED, np.int32(0), np.int32([20_000]), 20_000))
    assert abs(np.corrcoef(long[1:], long[:-1])[0, 1]) < 0.03
    assert abs(np.corrcoef(long, np.arange(20_000))[0, 1]) < 0.03


@pytest.mark.parametrize(("segments_per_file", "splits_files"), [(2, False), (6, True)])
def test_segments_of_a_file_stay_together_if_the_subject_has_another(segments_per_file, splits_files):
    corpus = replace(small_corpus(recordings=6), recording_facts={"file": np.arange(36) // segments_per_file})
    table = small_table(corpus).partition(MAIN)
    file = corpus.recording // segments_per_file
    assert bool(set(file[table.validation]) & set(file[table.training])) == splits_files
    assert made_up_evaluation(corpus).overview.validation_shares_files == splits_files
    assert len(set(corpus.recording[table.validation])) == 12
