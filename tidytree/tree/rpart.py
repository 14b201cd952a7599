"""`rpart`: fit a tree from a formula and a DataFrame, with the options of R's rpart."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import evolve

from tidytree.core.dataframes.case_weights import Weights, read_weighted_table
from tidytree.core.dataframes.training_validation import Mode, validate_design
from tidytree.core.formula.formula import Formula
from tidytree.core.rcompat.random import resolve_stream
from tidytree.core.validation import validate_choice
from tidytree.tree.cart.controls import SplitCriterion, validate_controls
from tidytree.tree.fit import fit_tree
from tidytree.tree.tree import Tree

type RpartMethod = Literal["class", "anova"]

_MODE_BY_METHOD: Mapping[RpartMethod, Mode] = frozendict(
    {"class": "classification", "anova": "regression"}
)


def rpart(
    formula: str,
    data: pd.DataFrame,
    weights: Weights = None,
    *,
    method: RpartMethod | None = None,
    cp: float = 0.01,
    minsplit: int | None = None,
    minbucket: int | None = None,
    maxdepth: int = 30,
    split: SplitCriterion | None = None,
    prior: Sequence[float] | Mapping[Any, float] | None = None,
    loss: Sequence[Sequence[float]] | None = None,
    cost: Sequence[float] | Mapping[str, float] | None = None,
    maxcompete: int = 4,
    maxsurrogate: int = 5,
    usesurrogate: int = 2,
    surrogatestyle: int = 0,
    xval: int | Sequence[int] = 10,
    seed: int | None = None,
) -> Tree:
    """Fit the same classification or regression tree as R's rpart.

    Parameters
    ----------
    formula
        The outcome and the predictors, such as ``"species ~ ."``.
    data
        The training data. Rows with a missing outcome or with all predictors missing are dropped.
    weights
        Case weights: the name of a column, which ``.`` then excludes, or one weight per row.
    method
        ``"class"`` for classification or ``"anova"`` for regression. The default is ``"anova"``
        if the outcome is numeric.
    cp
        The complexity parameter: the minimum fraction of the root's error that a split must remove.
    minsplit
        The minimum row count of a node that is split. The default is three times `minbucket` if
        that is set, and otherwise 20.
    minbucket
        The minimum row count of a leaf. The default is a third of `minsplit`.
    maxdepth
        The maximum depth, from 1 to 30. The root has depth 0.
    split
        The impurity measure for classification: ``"gini"`` (the default) or ``"information"``.
    prior
        The prior class probabilities, in level order or by label. The default is the class
        proportions in `data`.
    loss
        The misclassification cost matrix, with true classes in rows and predictions in columns.
    cost
        The divisor of each predictor's improvement, in predictor order or by name.
    maxcompete
        The maximum number of competitor splits that each node stores.
    maxsurrogate
        The maximum number of surrogate splits that each node stores for missing values.
    usesurrogate
        How to route a row whose split variable is missing. 0 stops it at the node, 1 tries the
        surrogates, and 2 tries the surrogates and then follows the majority of training rows.
    surrogatestyle
        0 computes a surrogate's agreement on all rows; 1 excludes the rows in which its variable
        is missing.
    xval
        The number of folds for the ``xerror`` column of `Tree.cptable`, or each row's fold.
        0 skips cross-validation.
    seed
        The seed for the fold assignment. By default, folds are drawn from the global stream.

    Returns
    -------
    Tree
        The fitted tree.

    Examples
    --------
    >>> rpart("Species ~ .", load_data("iris"), xval=0).frame["var"].tolist()
    ['Petal.Length', '<leaf>', 'Petal.Width', '<leaf>', '<leaf>']
    """
    caller = "rpart()"
    validate_choice(method, "method", caller, (*_MODE_BY_METHOD, None))
    options = {
        "cp": cp,
        "minsplit": minsplit,
        "minbucket": minbucket,
        "maxdepth": maxdepth,
        "split": split,
        "prior": prior,
        "loss": loss,
        "cost": cost,
        "maxcompete": maxcompete,
        "maxsurrogate": maxsurrogate,
        "usesurrogate": usesurrogate,
        "surrogatestyle": surrogatestyle,
        "xval": xval,
    }
    controls, preprocessor = validate_controls(options, caller), Formula(formula, caller)
    table, row_weights = read_weighted_table(data, preprocessor, weights, caller)
    trained_preprocessor, design = preprocessor._train_design(table, row_weights, caller)
    if method is None:
        method = "anova" if design.outcome.type.kind == "number" else "class"
    design = validate_design(design, _MODE_BY_METHOD[method], caller, takes_missing=True)
    if np.shape(controls.xval) == (len(table),):
        # Drop the fold numbers of the dropped rows.
        controls = evolve(controls, xval=np.asarray(xval)[design.predictors.row_indices].tolist())
    dropped_row_count = len(table) - len(design.outcome)
    tree = fit_tree(design, controls, resolve_stream(seed, caller), dropped_row_count, caller)
    return tree._with_preprocessor(trained_preprocessor)
