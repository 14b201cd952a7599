"""Least squares, logistic, Poisson and multinomial regression, and the elastic net."""

from functools import partial

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, lasso_path

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tests.support.generated_data import generate_numeric_data, generate_wide_data, split_xy

R_LOGISTIC = "glm(y ~ ., binomial, d)"
GLMNET_FAMILIES = {
    tt.linear_reg: "gaussian",
    tt.logistic_reg: "binomial",
    tt.multinom_reg: "multinomial",
}


def assert_same_predictions(name, fitted, estimator, x):
    """Compare the median difference, because scikit-learn's iterative solvers stop early."""
    if hasattr(estimator, "classes_"):
        differences = fitted.predict(x, "prob").sort_index(axis=1) - estimator.predict_proba(x)
    else:
        differences = fitted.predict(x)[".pred"] - estimator.predict(x)
    assert_same_result(name, np.median(abs(differences)), 0, tolerance=0.01)


def fit_standardized_lasso(x, y, penalties):
    """Fit glmnet's lasso path with scikit-learn, and return the last slopes in the data's units."""
    scaled = x.to_numpy() - x.to_numpy().mean(axis=0)
    std_devs = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(y))
    scaled /= std_devs
    return lasso_path(scaled, y - y.mean(), alphas=penalties, copy_X=False)[1][:, -1] / std_devs


def compare_unpenalized(environment, name, spec, data, estimator, r_call):
    timing, (x, y) = time_call(partial(spec.fit, "y ~ .", data)), split_xy(data)
    baseline = time_call(partial(estimator.fit, x, y))
    assert_same_predictions(name, timing.result, baseline.result, x)
    yield Comparison(name, timing, "scikit-learn", baseline, 2)
    if environment.rscripts:
        baseline = environment.time_in_r("library(nnet)", r_call, "deviance(value)", d=data)
        assert_same_result(name, timing.result.glance()["deviance"], baseline.result, 1e-4)
        yield Comparison(name, timing, f"R's {r_call.partition('(')[0]}", baseline, 2)


def compare_logistic(environment, row_count, column_count):
    name, estimator = f"Logistic, {row_count:,} x {column_count}", LogisticRegression(C=np.inf)
    data = generate_numeric_data(row_count, column_count)
    return compare_unpenalized(environment, name, tt.logistic_reg(), data, estimator, R_LOGISTIC)


def compare_lasso(environment, name, model_function, penalty, data):
    timing = time_call(partial(model_function(penalty=penalty, engine="glmnet").fit, "y ~ .", data))
    engine_fit = timing.result.extract_fit_engine()
    if model_function is tt.linear_reg:
        penalties = engine_fit.path.penalties
        baseline = time_call(partial(fit_standardized_lasso, *split_xy(data), penalties))
        assert_same_result(name, engine_fit.coefficients[0, 1:], baseline.result, tolerance=0.02)
        yield Comparison(name, timing, "scikit-learn", baseline, 2)
    if environment.rscripts:
        setup_code = "suppressMessages(library(glmnet)); x <- d[names(d) != 'y']"
        # parsnip fits the full path for any penalty.
        r_call = f"glmnet(as.matrix(x), d$y, '{GLMNET_FAMILIES[model_function]}')"
        baseline = environment.time_in_r(setup_code, r_call, "tail(value$dev.ratio, 1)", d=data)
        deviance_ratio = engine_fit.with_penalty(0).path.deviance_ratios[-1]
        assert_same_result(name, deviance_ratio, baseline.result, 1e-4)
        yield Comparison(name, timing, "R's glmnet", baseline, 2)


def bake_voters(environment):
    """Return the 4,071 x 138 training matrix of the voters tutorial."""
    voters = environment.load_tutorial_data("voters").rename(columns={"voter_category": "y"})
    voters = voters.astype({name: "category" for name in voters if name.startswith("Q")})
    training = tt.initial_split(voters, prop=0.7, strata="y", seed=427).training()
    ranges = [("Q2_2", "Q4_6"), ("Q8_1", "Q9_4"), ("Q14", "Q17_4"), ("Q25", "Q26")]
    ordinal = ["educ", "income_cat", "Party_ID", "Q6", *(tt.col_range(*pair) for pair in ranges)]
    return (
        tt.recipe("y ~ .", data=training)
        .step_zv(tt.all_predictors())
        .step_integer(*ordinal)
        .step_impute_median(tt.all_numeric_predictors())
        .step_impute_mode(tt.all_nominal_predictors())
        .step_dummy(tt.all_nominal_predictors())
        .step_normalize(tt.all_numeric_predictors())
        .prep()
        .bake(training)
    )


def run_benchmarks(environment):
    compare = partial(compare_unpenalized, environment)
    for shape in (200_000, 20), (20_000, 200):
        size = "{:,} x {}".format(*shape)
        numeric = generate_numeric_data(*shape, class_count=0)
        counts = numeric.assign(y=np.random.default_rng(0).poisson(np.exp(numeric["y"] / 4)))
        name, estimator = f"Least squares, {size}", LinearRegression()
        yield from compare(name, tt.linear_reg(), numeric, estimator, "lm(y ~ ., d)")
        yield from compare_logistic(environment, *shape)
        name, estimator = f"Poisson, {size}", PoissonRegressor(alpha=0)
        yield from compare(name, tt.poisson_reg(), counts, estimator, "glm(y ~ ., poisson, d)")

    # Independent columns are the best case for scikit-learn's L-BFGS; these are correlated.
    cells = tt.load_data("cells").drop(columns="case").rename(columns={"class": "y"})
    cells = tt.recipe("y ~ .", data=cells).step_normalize(tt.all_predictors()).prep().bake(cells)
    estimator = LogisticRegression(C=np.inf, max_iter=1000)
    yield from compare("Logistic, cells", tt.logistic_reg(), cells, estimator, R_LOGISTIC)

    data = generate_numeric_data(20_000, class_count=3)
    r_call = "multinom(y ~ ., d, trace = FALSE)"
    yield from compare("Multinomial, 20,000 x 20", tt.multinom_reg(), data, estimator, r_call)

    cases = [
        ("Lasso path, 50,000 x 100", tt.linear_reg, 0, generate_numeric_data(50_000, 100, 0)),
        ("Lasso path, 200 x 2,000", tt.linear_reg, 0, generate_numeric_data(200, 2000, 0)),
        (
            "Logistic lasso path, 50,000 x 100",
            tt.logistic_reg,
            0,
            generate_numeric_data(50_000, 100),
        ),
        ("Multinomial lasso at 0.02, 675 x 147", tt.multinom_reg, 0.02, generate_wide_data()),
    ]
    if environment.data_directory:
        voters = bake_voters(environment)
        cases.append(("Multinomial lasso at 0.005, voters", tt.multinom_reg, 0.005, voters))
    for case in cases:
        yield from compare_lasso(environment, *case)
