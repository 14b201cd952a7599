"""Tune a decision tree on cell images, and evaluate it on a test set."""

from tidytree import *

cells = load_data("cells").drop(columns="case")

set_seed(123)
split = initial_split(cells, strata="class")
folds = vfold_cv(split.training(), v=10)

tuned = (
    workflow()
    .add_recipe(recipe("class ~ .", data=split.training()))
    .add_model(decision_tree(cost_complexity=tune()).set_mode("classification"))
    .tune_grid(
        resamples=folds,
        grid=grid_regular(cost_complexity(range=(-4, -1)), levels=10),
        metrics=metric_set(accuracy),
    )
)
print("Cross-validated accuracy", tuned.collect_metrics().to_string(index=False), sep="\n")

final = (
    tuned.select_by_one_std_err(desc("cost_complexity"), metric="accuracy")
    .finalize_workflow()
    .fit(split.training())
)
print("\nThe simplest tree within one standard error", final.extract_fit_engine(), sep="\n")

tested = final.augment(split.testing())
print("\nTest rows", tested.pipe(conf_mat, truth="class", estimate=".pred_class"), sep="\n")
