"""What a shared manifest may say of people. They are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbvvc_jax import InputError
from gbvvc_jax.anonymize.bands import banded
from gbvvc_jax.corpus.types import Manifest, Recording, Subjects


def publish(smallest=5, labels=None, owners=None, **columns):
    kept = {name: [*map(str, cells)] for name, cells in columns.items()}
    owners = np.arange(len(next(iter(kept.values())))) if owners is None else owners
    ids = tuple(f"s{n:04}" for n in range(max(owners) + 1))
    subjects = Subjects(ids, tuple(labels or [""] * len(ids)))
    recordings = tuple(
        Recording(int(each), f"{n}.wav", Path(f"{n}.wav"), "") for n, each in enumerate(owners)
    )
    found = banded(Manifest(subjects, recordings), kept, smallest)
    return pd.DataFrame(found.columns), " ".join(found.notes)


def holds(title, value):
    words = title.split()
    low = -np.inf if words[0] == "under" else float(words[0])
    return (
        value == low if len(words) == 1 else low <= value < (np.inf if "more" in words else float(words[-1]))
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(10, 200), st.integers(2, 8))
def test_every_published_combination_fits_enough_people_and_every_band_is_true(seed, people, smallest):
    random, labels = np.random.default_rng(seed), ["ab"[n % 2] for n in range(people)]
    numbers = {"age": random.integers(18, 90, people), "loss": random.normal(0, 0.3, people).round(2)}
    try:
        table, _ = publish(smallest, labels, sex=random.choice(["f", "m"], people), **numbers)
    except InputError:
        assert people < 16 * (smallest + 6)  # there are 16 combinations at the least
        return
    assert table.assign(label=labels).value_counts().min() >= smallest
    for name, values in numbers.items():
        assert table[name].nunique() > 1 and all(map(holds, table[name], values))


def test_fifteen_people_with_age_and_sex_are_refused_unless_the_user_overrules_that():
    columns = {"age": range(20, 80, 4), "sex": "f" * 6 + "m" * 9}
    with pytest.raises(InputError, match=r"'age' cannot be cut.*anonymize\.smallest_group"):
        publish(**columns)
    table, notes = publish(1, **columns)
    assert table.age.tolist() == [*map(str, columns["age"])] and "single out 15 subjects" in notes
    assert publish(sex=columns["sex"])[0].sex.tolist() == [*columns["sex"]]
    with pytest.raises(InputError, match="'sex' would put 10 subjects"):  # who knows the class has less doubt
        publish(labels="ab" * 7 + "a", sex=columns["sex"])


def test_bands_are_round_and_exact_values_stay_where_they_are_shared():
    table, notes = publish(age=[19, 22, 25, 28, 29, 33, 34, 35, 36, 39, 50, 62, 71, 88, 101])
    assert table.age.tolist() == ["under 35"] * 7 + ["35 or more"] * 8
    assert "'age' is given in bands" in notes
    assert publish(age=range(20, 80))[0].age.value_counts().tolist() == [5] * 12
    table, notes = publish(age=[31] * 5 + [47] * 5)
    assert table.age.tolist() == ["31"] * 5 + ["47"] * 5 and not notes


def test_dates_are_cut_at_whole_years():
    table, _ = publish(born=[f"{day}/03/{1960 + day}" for day in range(13, 23)])
    assert table.born.tolist() == ["before 1978"] * 5 + ["1978 or later"] * 5


def test_untidy_cells_single_nobody_out():
    ages = [*(f"{n} years" for n in range(30, 40)), "", "over ninety"]
    table, _ = publish(age=ages, sex=["f", *"F" * 11], smoker=[0] * 5 + [1] * 7, weight=[""] * 12)
    assert table.age.tolist() == ["under 35"] * 5 + ["35 or more"] * 5 + ["", ""]
    assert set(table.sex) == {"F"} and table.smoker.tolist() == [*"0" * 5, *"1" * 7]


def test_people_count_and_not_recordings():
    owners = np.arange(10).repeat(6)
    with pytest.raises(InputError, match="'site' would put 1 subject "):
        publish(owners=owners, site=np.where(owners, "north", "south"))
    tasks = ["vowel"] * 6 + ["vowel", "read"] * 27  # the first person read nothing
    assert publish(owners=owners, task=tasks)[0].task.tolist() == tasks
    with pytest.raises(InputError, match="'site' would put 1 subject "):  # only the first was at both
        publish(owners=np.append(np.arange(11), 0), site=["north"] * 6 + ["south"] * 6)
