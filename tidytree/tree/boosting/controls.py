"""The settings of the boosting builder."""

from attrs import frozen

from tidytree.core.arrays import Ints


@frozen(eq=False)
class BoostingControls:
    """The settings of one fit, with xgboost's defaults.

    Attributes
    ----------
    round_count
        The maximum number of rounds. A round grows a tree for each output.
    seed
        The seed of the row and feature samples.
    feature_counts
        The number of features sampled for each tree, for each level from those of the tree, and for
        each node from those of the level.
    max_depth, learn_rate
        The depth limit of a tree, and the multiplier of its leaf weights.
    min_child_weight, min_split_loss
        The minimum hessian sum of a child, and the minimum gain of a split.
    l1_penalty, l2_penalty
        The penalties on the leaf weights.
    max_delta_step
        The limit on the absolute leaf weight; 0 for none.
    row_fraction
        The probability that a row is sampled for a tree.
    directions
        The monotone constraint of each feature, -1, 0 or 1; or None.
    early_stopping_rounds
        Stop after this many rounds without a better metric; 0 to compute no metric.
    metric
        A name in `METRICS`, or None for the default of the objective.
    """

    round_count: int
    seed: int
    feature_counts: tuple[int, int, int]
    max_depth: int = 6
    learn_rate: float = 0.3
    min_child_weight: float = 1.0
    min_split_loss: float = 0.0
    l1_penalty: float = 0.0
    l2_penalty: float = 1.0
    max_delta_step: float = 0.0
    row_fraction: float = 1.0
    directions: Ints | None = None
    early_stopping_rounds: int = 0
    metric: str | None = None
