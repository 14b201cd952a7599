import pandas as pd

import tidytree as tt


def test_null_model_predicts_the_weighted_mean_without_predictors():
    data = pd.DataFrame({"y": [1.0, 2, 6], "w": [1, 1, 2]})
    fitted = tt.null_model("regression").fit("y ~ 1", data, "w")
    assert fitted.predict(data)[".pred"].tolist() == [3.75] * 3
