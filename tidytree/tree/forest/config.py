"""The options of the forest builder."""

from typing import Literal

from attrs import frozen

type ImportanceMeasure = Literal["impurity", "impurity_corrected", "permutation"]
type FactorTreatment = Literal["ignore", "order", "partition"]


@frozen(kw_only=True)
class ForestConfig:
    """The options of a random forest. Where ranger has the same option, the name is ranger's.

    Attributes
    ----------
    seed
        Tree t seeds its generator with ``(t + 1) * seed``.
    uses_libcxx
        Whether to draw as ranger does on macOS.
    min_node_size
        A node is split only if it has more rows than this.
    max_depth
        None for no limit.
    factor_treatment
        Whether an unordered factor is split by its level codes, by its levels in order of their
        mean outcome, or into the best subsets at each node.
    max_enumerated_levels
        With ``"partition"``, the most levels in a node for which every subset is scored.
    random_split_count
        The number of random splits per candidate variable; 0 to search for the best one.
    class_weights
        The weight of each level of the outcome in the splitting rule, or None.
    outputs_votes
        Whether a tree outputs a one-hot vote for a class instead of probabilities.
    scales_importance
        Whether permutation importance is divided by its standard error.
    computes_out_of_bag
        Whether to predict each training row with the trees that did not sample it.
    """

    tree_count: int
    seed: int
    mtry: int
    min_node_size: int
    uses_libcxx: bool = False
    min_bucket: int = 1
    max_depth: int | None = None
    replace: bool = True
    sample_fraction: float = 1.0
    factor_treatment: FactorTreatment = "ignore"
    max_enumerated_levels: int = 0
    random_split_count: int = 0
    class_weights: tuple[float, ...] | None = None
    outputs_votes: bool = False
    importance: ImportanceMeasure = "impurity"
    scales_importance: bool = False
    computes_out_of_bag: bool = True
