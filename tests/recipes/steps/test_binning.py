import numpy as np
import pandas as pd
import pytest

import tidytree as tt

DATA = pd.DataFrame({"x": np.arange(1.0, 11), "y": np.repeat([0.0, 1.0], 5)})
NEW_DATA = pd.DataFrame({"x": [-5.0, 50.0]})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "preprocessor", [tt.recipe("y ~ x", DATA).step_cut("x", breaks=5), "y ~ cut(x, 2)"]
)
def test_cut_uses_outer_intervals_beyond_training_range(preprocessor):
    fitted = tt.workflow(preprocessor, tt.linear_reg()).fit(DATA)
    assert fitted.predict(NEW_DATA)[".pred"].tolist() == pytest.approx([0, 1])


def test_step_cut_warns_when_value_is_beyond_explicit_outer_break():
    trained = tt.recipe("y ~ x", DATA).step_cut("x", breaks=[0, 5]).prep()
    with pytest.warns(tt.TidytreeWarning, match="1 value outside the outer breaks"):
        assert trained.bake(NEW_DATA)["x"].isna().tolist() == [True, False]
