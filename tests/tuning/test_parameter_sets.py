import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow


def test_parameter_set_supports_update_finalize_and_grids(credit):
    forest = tt.rand_forest("classification", mtry=tt.tune(), min_n=tt.tune("leaf"))
    defaults = forest.extract_parameter_set_dials()
    with pytest.raises(ValueError, match="'mtry', which depends on the data"):
        defaults.grid_regular()
    finalized = defaults.finalize(credit.iloc[:, 1:]).update(leaf=tt.min_n((3, 4)))
    assert finalized.grid_regular(2).to_dict("list") == {"mtry": [1, 13] * 2, "leaf": [3, 3, 4, 4]}
    assert finalized.grid_space_filling(4).equals(tt.grid_space_filling(finalized, size=4))
    assert defaults.extract_parameter_dials("leaf").range == (2, 40)
    assert tt.parameters(forest) == defaults
    with pytest.raises(ValueError, match=r"'leafs'.*\nDid you mean 'leaf'"):
        defaults.update(leafs=tt.min_n())


def test_parameter_set_is_immutable():
    with pytest.raises(TypeError, match="item assignment"):
        tt.parameters(tt.min_n()).by_id["min_n"] = None


@pytest.mark.parametrize(("model", "r_upper_bound"), [(tt.rand_forest, 7), (tt.boost_tree, 9)])
def test_mtry_upper_bound_counts_columns_that_engine_expands(model, r_upper_bound):
    cars = tt.load_data("mtcars")
    cars = cars.assign(gear=cars["gear"].astype("category"), am=cars["am"] == 1, vs=cars["vs"] == 1)
    spec = model("regression", trees=2, mtry=tt.tune(), min_n=tt.tune())
    ranges = tt.parameters(tt.min_n((2, 3)))
    split = tt.mc_cv(cars, times=1, seed=1)
    results = spec.tune_grid(
        "mpg ~ hp * wt + am + vs + gear", split, grid=2, param_info=ranges, metrics=tt.rmse
    )
    assert results.collect_metrics()["mtry"].max() == r_upper_bound


def test_tune_grid_derives_mtry_upper_bound_from_recipe_output(credit, folds):
    recipe = tt.recipe("Status ~ Age + Time + Amount + Price", credit).step_rm("Price")
    flow = tt.workflow(recipe, tt.rand_forest("classification", mtry=tt.tune(), trees=3))
    results = flow.tune_grid(folds, metrics=tt.accuracy)
    assert results.collect_metrics()["mtry"].tolist() == [1, 2, 3]
    assert results.extract_parameter_set_dials().extract_parameter_dials("mtry").range == (1, 3)


def test_param_info_overrides_subset_of_parameters(folds):
    flow = create_tree_workflow(tree_depth=tt.tune(), min_n=tt.tune())
    ranges = tt.parameters(tt.tree_depth((2, 3)))
    table = flow.tune_grid(folds, grid=4, param_info=ranges, metrics=tt.accuracy).collect_metrics()
    assert (set(table["tree_depth"]), set(table["min_n"])) == ({2, 3}, {2, 14, 27, 40})


def test_tune_grid_raises_when_option_has_no_range(folds):
    with pytest.raises(ValueError, match="no range for 'other'"):
        tt.workflow("Amount ~ Time", create_instrumented_spec(other=tt.tune())).tune_grid(folds)
