"""Checked arrays from DataFrames, R's random stream, and what every other package shares."""

from tidytree.core.dials import cost_complexity, tree_depth, min_n, mtry, trees, learn_rate, loss_reduction, sample_prop, stop_iter, penalty, mixture, neighbors, weight_func, dist_power, cost, rbf_sigma, svm_margin, scale_factor, degree, degree_int, spline_degree, deg_free, hidden_units, epochs, smoothness, Laplace, num_comp, threshold
from tidytree.core.parameters import Parameter
from tidytree.core.errors import TidytreeError, TidytreeWarning
from tidytree.core.placeholders import tune
from tidytree.core.random import set_seed
from tidytree.core.selectors import (
    all_date_predictors,
    all_logical_predictors,
    all_nominal,
    all_nominal_predictors,
    all_numeric,
    all_numeric_predictors,
    all_of,
    all_ordered_predictors,
    all_outcomes,
    all_predictors,
    all_unordered_predictors,
    any_of,
    col_range,
    contains,
    ends_with,
    everything,
    has_role,
    has_type,
    matches,
    num_range,
    starts_with,
)

__all__ = ["Parameter","cost_complexity","tree_depth","min_n","mtry","trees","learn_rate","loss_reduction","sample_prop","stop_iter","penalty","mixture","neighbors","weight_func","dist_power","cost","rbf_sigma","svm_margin","scale_factor","degree","degree_int","spline_degree","deg_free","hidden_units","epochs","smoothness","Laplace","num_comp","threshold",
    "TidytreeError",
    "TidytreeWarning",
    "all_date_predictors",
    "all_logical_predictors",
    "all_nominal",
    "all_nominal_predictors",
    "all_numeric",
    "all_numeric_predictors",
    "all_of",
    "all_ordered_predictors",
    "all_outcomes",
    "all_predictors",
    "all_unordered_predictors",
    "any_of",
    "col_range",
    "contains",
    "ends_with",
    "everything",
    "has_role",
    "has_type",
    "matches",
    "num_range",
    "set_seed",
    "starts_with",
    "tune",
]
