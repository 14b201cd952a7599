import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.linear_cases import generate_linear_data


def test_fit_suggests_a_penalty_when_columns_outnumber_rows():
    data = generate_linear_data("numeric", row_count=5, column_count=9)
    with pytest.warns(tt.TidytreeWarning, match="10 columns for 5 rows"):
        fitted = tt.linear_reg().fit("y ~ .", data)
    assert_allclose(fitted.predict(data)[".pred"], data["y"])
    assert fitted.tidy()["std.error"].isna().all()
    assert "Least squares on 5 rows" in repr(fitted)


def test_predict_warns_and_uses_the_reference_level_when_a_level_had_no_rows():
    iris = tt.load_data("iris")
    fitted = tt.linear_reg().fit("Petal.Width ~ Species", iris[:100])
    assert fitted.tidy()["term"].tolist() == ["(Intercept)", "Speciesversicolor"]
    with pytest.warns(tt.TidytreeWarning, match="'Species' has 'virginica'"):
        predictions = fitted.predict(iris)[".pred"]
    assert predictions.iloc[-1] == predictions.iloc[0]


def test_estimates_are_accurate_when_polynomial_is_ill_conditioned():
    x = np.arange(21.0)
    data = pd.DataFrame({f"p{power}": x**power for power in range(1, 6)})
    fitted = tt.linear_reg().fit("y ~ .", data.assign(y=1 + data.sum(axis=1)))
    assert_allclose(fitted.tidy()["estimate"], 1, rtol=1e-8)
