"""The seed of each fit and the caller's next draw, compared with those of ranger in R."""

import pytest
from attrs import evolve
from joblib import parallel_config

import tidytree as tt
from tests.support.instrumented_engines import ConstantModel
from tests.support.recorded_results import load_recorded_results
from tidytree.core.rcompat.random import RandomStream, resolve_stream
from tidytree.models.engines.random_forests import RANGER

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

CASES = load_recorded_results("resample_streams")
GRID = {"trees": [5, 2, 3]}
RECIPE_GRID = {"trees": [5, 2, 3, 4, 2], "num_comp": [2, 1, 2, 1, 2]}


class Script:
    """The calls of resample_streams.R, with an engine that records its seeds and fits nothing."""

    def __init__(self, failing_tree_count=None):
        self.fits, self.failing_tree_count = [], failing_tree_count
        self.engine = evolve(
            RANGER,
            fit=self.record_fit,
            shared=(),
            predict_shared=None,
            predict=ConstantModel.predictions,
        )
        self.cars = tt.load_data("mtcars").astype({"am": "category", "gear": "category"})
        tt.set_seed(7)
        self.folds, self.five_folds = tt.vfold_cv(self.cars, 2), tt.vfold_cv(self.cars, 5)
        self.split = tt.initial_split(self.cars)
        self.validation = tt.validation_set(tt.initial_validation_split(self.cars))
        recipe = tt.recipe("mpg ~ disp + hp + wt + qsec + gear", self.cars)
        self.steps = recipe.step_impute_mode("gear")
        tuned_steps = self.steps.step_pca("hp", "wt", "qsec", num_comp=tt.tune())
        self.regression = self.create_flow("mpg ~ disp + hp")
        self.classification = self.create_flow("am ~ disp + hp", "classification")
        self.fixed = self.create_flow("am ~ disp + hp", "classification", trees=3)
        self.with_recipe = self.create_flow(tuned_steps)
        tt.set_seed(1)

    def create_flow(self, preprocessor, mode="regression", **arguments):
        spec = tt.rand_forest(mode, **{"trees": tt.tune(), **arguments})
        return tt.workflow(preprocessor, spec.set_engine(self.engine))

    def record_fit(self, design, settings, context):
        if settings["trees"] == self.failing_tree_count:
            raise ValueError("The fit failed before drawing.")
        predictors, seed = design.predictors, context.stream.draw_seed()
        disp_sum = round(predictors["disp"].values.sum())
        self.fits.append([disp_sum, len(predictors.columns), settings["trees"], seed])
        return ConstantModel(design.outcome.type, 0.5)


EVERYTHING = tt.control_grid(parallel_over="everything")
SMALL_RANGE = {"param_info": tt.parameters(tt.trees((2, 30)))}
CALLS = frozendict(
    fit_resamples=lambda s: s.fixed.fit_resamples(s.folds),
    regression=lambda s: s.regression.tune_grid(s.folds, grid=GRID),
    class_and_probability=lambda s: s.classification.tune_grid(s.folds, grid=GRID),
    class_only=lambda s: s.classification.tune_grid(
        s.folds, grid=GRID, metrics=tt.accuracy, control=tt.control_grid(save_pred=True)
    ),
    probability_only=lambda s: s.classification.tune_grid(s.folds, grid=GRID, metrics=tt.roc_auc),
    threshold=lambda s: s.classification.add_threshold(tt.tune()).tune_grid(
        s.folds,
        grid={"trees": [5, 2, 5, 3], "threshold": [0.2, 0.4, 0.6, 0.2]},
        metrics=tt.accuracy,
    ),
    recipe=lambda s: s.create_flow(s.steps).tune_grid(s.folds, grid=GRID),
    tuned_recipe=lambda s: s.with_recipe.tune_grid(s.folds, grid=RECIPE_GRID),
    everything=lambda s: s.regression.tune_grid(s.folds, grid=GRID, control=EVERYTHING),
    everything_tuned_recipe=lambda s: s.with_recipe.tune_grid(
        s.folds, grid=RECIPE_GRID, control=EVERYTHING
    ),
    single_resample=lambda s: s.regression.tune_grid(s.validation, grid=GRID),
    single_resample_tuned_recipe=lambda s: s.with_recipe.tune_grid(s.validation, grid=RECIPE_GRID),
    single_resample_over_resamples=lambda s: s.regression.tune_grid(
        s.validation, grid=GRID, control=tt.control_grid(parallel_over="resamples")
    ),
    generated_grid=lambda s: s.regression.tune_grid(s.folds, grid=3, **SMALL_RANGE),
    unknown_range=lambda s: s.create_flow(s.steps, trees=3, mtry=tt.tune()).tune_grid(
        s.folds, grid=2
    ),
    race=lambda s: s.regression.tune_race_anova(s.five_folds, grid=GRID),
    race_over_resamples=lambda s: s.regression.tune_race_anova(
        s.five_folds, grid=GRID, control=tt.control_race(parallel_over="resamples")
    ),
    race_generated_grid=lambda s: s.regression.tune_race_anova(s.five_folds, grid=3, **SMALL_RANGE),
    bayes=lambda s: s.regression.tune_bayes(s.folds, initial=3, iter=0, **SMALL_RANGE),
    anneal=lambda s: s.regression.tune_sim_anneal(s.folds, initial=1, iter=1, **SMALL_RANGE),
    last_fit=lambda s: s.fixed.last_fit(s.split).augment(),
    last_fit_class_only=lambda s: s.fixed.last_fit(s.split, metrics=tt.accuracy),
    last_fit_threshold=lambda s: s.fixed.add_threshold(0.3).last_fit(s.split, metrics=tt.accuracy),
    fit_threshold=lambda s: s.fixed.add_threshold(0.3).fit(s.cars),
    predict=lambda s: s.fixed.fit(s.cars).predict(s.cars, "prob"),
    predict_threshold=lambda s: s.fixed.add_threshold(0.3).fit(s.cars).predict(s.cars),
    augment=lambda s: s.fixed.fit(s.cars).augment(s.cars),
    augment_threshold=lambda s: s.fixed.add_threshold(0.3).fit(s.cars).augment(s.cars),
    augment_regression=lambda s: (
        s.create_flow("mpg ~ disp + hp", trees=3).fit(s.cars).augment(s.cars)
    ),
)


@pytest.mark.parametrize("name", CALLS)
def test_seeds_and_next_draw_match_r(name):
    CALLS[name](script := Script())
    assert sorted(script.fits) == sorted(CASES[name]["fits"])
    assert resolve_stream(None, "f()").peek_uniform() == pytest.approx(CASES[name]["next_draw"])


@pytest.mark.parametrize("thread_count", [1, 4, 6, 16])
def test_seeds_do_not_depend_on_partition_failure_or_extract(thread_count):
    script = Script(failing_tree_count=3)
    control = tt.control_grid(extract=lambda fitted: fitted.predict(script.cars))
    with parallel_config(n_jobs=thread_count):
        script.with_recipe.tune_grid(script.folds, grid=RECIPE_GRID, control=control)
    assert sorted(script.fits) == sorted(
        fit for fit in CASES["tuned_recipe"]["fits"] if fit[2] != 3
    )


@pytest.mark.parametrize("options", [{}, {"seed": 1}, {"quantreg": True}, {"validation": 0.3}])
def test_declared_draws_equal_those_of_fit(options):
    specs = [tt.rand_forest("regression", trees=2), tt.boost_tree("regression", trees=2)]
    for spec in (spec for spec in specs if set(options) <= set(spec.engine.options)):
        spec = spec.set_engine(spec.engine.name, **options)
        data = tt.workflow("mpg ~ .", spec)._bind_data(tt.load_data("mtcars"), "fit()")
        data.fit_all_rows(fit_stream := RandomStream(1))
        _, design, context = data.prepare_training(
            data.preprocessor, data.table, None, RandomStream(1)
        )
        spec.engine.draws.fit(design, spec.settings, context)
        assert context.stream.peek_uniform() == fit_stream.peek_uniform()


def test_permutation_importance_makes_no_prediction_draws():
    script = Script()
    fitted = script.fixed.fit(script.cars, seed=1)
    fitted.vi(method="permute", data=script.cars, seed=1)
    assert resolve_stream(None, "f()").peek_uniform() == pytest.approx(0.265508663142)
