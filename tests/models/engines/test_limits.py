"""Upper limits on settings, such as those that determine run time and memory."""

import pytest

import tidytree as tt

CARS, EXCESSIVE_SIZE = tt.load_data("mtcars"), 10**9


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (tt.rand_forest(), "trees"),
        (tt.rand_forest(), "num_threads"),
        (tt.bag_tree(), "times"),
        (tt.boost_tree(), "trees"),
        (tt.mlp(), "hidden_units"),
        (tt.mlp(), "epochs"),
        (tt.svm_poly(), "degree"),
    ],
)
def test_set_args_rejects_an_excessive_size(spec, name):
    with pytest.raises(tt.TidytreeError, match=rf"{name} to be an integer from \d to \d+, not"):
        spec.set_args(**{name: EXCESSIVE_SIZE})


def test_vi_rejects_an_excessive_permutation_count():
    with pytest.raises(tt.TidytreeError, match="nsim"):
        tt.linear_reg().fit("mpg ~ wt", CARS).vi(method="permute", data=CARS, nsim=EXCESSIVE_SIZE)


def test_min_node_size_prevents_splits_when_it_overflows_int64():
    assert len(tt.rpart("mpg ~ .", CARS, minsplit=10**30).frame) == 1
    with pytest.warns(tt.TidytreeWarning, match="only 32 rows"):
        forest = tt.rand_forest("regression", trees=2, min_n=10**30).fit("mpg ~ .", CARS)
    assert forest.predict(CARS)[".pred"].nunique() == 1


@pytest.mark.parametrize("create_spec", [tt.decision_tree, tt.boost_tree])
def test_fit_warns_and_limits_min_n_when_it_exceeds_row_count(create_spec):
    with pytest.warns(tt.TidytreeWarning, match="min_n = 99, .* only 32 rows.* min_n = 32"):
        actual = create_spec("regression", min_n=99).fit("mpg ~ .", CARS, seed=1)
    expected = create_spec("regression", min_n=32).fit("mpg ~ .", CARS, seed=1)
    assert actual.predict(CARS).equals(expected.predict(CARS))
