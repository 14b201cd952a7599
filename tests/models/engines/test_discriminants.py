import pytest
from numpy.testing import assert_allclose

import tidytree as tt

IRIS = tt.load_data("iris")
LDA, QDA = tt.discrim_linear(), tt.discrim_quad()


def predict_probabilities(spec, data):
    return spec.fit("Species ~ .", data).predict(data, "prob")


@pytest.mark.parametrize("spec", [LDA, QDA])
def test_probabilities_are_invariant_to_shift_and_scale(spec):
    data = IRIS[["Sepal.Width", "Sepal.Length", "Species"]]
    transformed = data.assign(**{"Sepal.Width": data["Sepal.Width"] * 1e-6 + 1})
    expected = predict_probabilities(spec, data)
    assert_allclose(predict_probabilities(spec, transformed), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("spec", "data", "message"),
    [
        (LDA, IRIS.assign(leak=IRIS["Species"].cat.codes), "within classes, but 'leak'"),
        (QDA, IRIS.head(103), "more rows in each class than its 4 columns.*'virginica'"),
        (QDA, IRIS.assign(copy=IRIS["Sepal.Width"]), "'Sepal.Width' and 'copy' in the class"),
        (LDA.set_args(prior=[0.5, 0.5]), IRIS, "a prior for each of 'setosa'"),
        (tt.discrim_linear(penalty=1), IRIS, "cannot apply 'penalty'"),
    ],
)
def test_fit_error_names_the_cause(spec, data, message):
    with pytest.raises(tt.TidytreeError, match=message):
        spec.fit("Species ~ .", data)


def test_lda_ignores_constant_and_duplicate_columns():
    actual = predict_probabilities(LDA, IRIS.assign(constant=0.1, copy=IRIS["Sepal.Width"]))
    assert_allclose(actual, predict_probabilities(LDA, IRIS), atol=1e-9)
