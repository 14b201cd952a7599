import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_tree_workflow


@pytest.fixture(scope="session")
def credit():
    return tt.load_data("credit_data").iloc[::8]


@pytest.fixture(scope="session")
def folds(credit):
    return tt.vfold_cv(credit, v=5, seed=1)


@pytest.fixture(scope="session")
def tuned(folds):
    """The results of 6 candidates, with saved predictions."""
    flow = create_tree_workflow(cost_complexity=tt.tune(), tree_depth=tt.tune())
    grid = tt.grid_regular(tt.cost_complexity((-6, -1)), tt.tree_depth((2, 8)), levels=(3, 2))
    return flow.tune_grid(folds, grid=grid, control=tt.control_grid(save_pred=True))
