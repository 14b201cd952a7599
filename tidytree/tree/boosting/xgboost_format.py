"""Conversion of an `Ensemble` to the JSON model format of xgboost."""

from typing import Any

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.tree.boosting.ensemble import Ensemble
from tidytree.tree.boosting.kernels.state import SOFTMAX
from tidytree.tree.kernels.routing import HIGH, LOW, MISSING
from tidytree.tree.topology import find_target_nodes
from tidytree.tree.tree_arrays import TreeArrays

_FORMAT_VERSION = (3, 2, 0)
_NO_PARENT = 2**31 - 1
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


def build_model_document(ensemble: Ensemble, feature_names: list[str]) -> dict[str, Any]:
    """Return the content of a model file with the trees of `ensemble`, on `feature_names`."""
    objective, output_count = ensemble.objective, len(ensemble.trees)
    round_count, feature_count = len(ensemble.trees[0]), len(feature_names)
    tree_documents = [
        _build_tree_document(index, *ensemble.extract_tree(index), feature_count)
        for index in range(round_count * output_count)
    ]
    base_scores = ensemble.base_margins
    if objective.code != SOFTMAX:
        base_scores = objective.apply_inverse_link(base_scores[:, None])
    class_count = str(output_count if objective.code == SOFTMAX else 0)
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(tree_documents))},
        "iteration_indptr": list(range(0, len(tree_documents) + 1, output_count)),
        "tree_info": list(range(output_count)) * round_count,
        "trees": tree_documents,
    }
    learner = {
        "attributes": {},
        "feature_names": feature_names,
        "feature_types": [],
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {
            "base_score": str(base_scores.tolist()),
            "boost_from_average": "0",
            "num_class": class_count,
            "num_feature": str(feature_count),
            "num_target": "1",
        },
        # Each objective reads only its own parameters.
        "objective": {
            "name": objective.name,
            "reg_loss_param": {"scale_pos_weight": str(objective.positive_weight)},
            "softmax_multiclass_param": {"num_class": class_count},
            "poisson_regression_param": {},
            "quantile_loss_param": {"quantile_alpha": str([objective.quantile])},
        },
    }
    return {"learner": learner, "version": _FORMAT_VERSION}


def _build_tree_document(
    index: int, tree: TreeArrays, statistics: Floats, feature_count: int
) -> dict[str, Any]:
    splits, node_count, values = tree.splits, len(tree.covers), tree.values[:, 0]
    targets = find_target_nodes(splits)

    def scatter_to_nodes(split_values: Any, leaf_value: Any) -> list[Any]:
        result = np.full(node_count, leaf_value)
        result[splits["node"]] = split_values
        return list(result.tolist())

    parents = np.full(node_count, _NO_PARENT)
    parents[targets] = splits["node"][:, None]
    # A float32 value is below a threshold if it is below the next float32 from that threshold.
    thresholds = np.clip(splits["threshold"], -_MAX_FLOAT32, _MAX_FLOAT32)
    cuts = thresholds.astype(np.float32)
    np.nextafter(cuts, np.float32(np.inf), out=cuts, where=cuts < thresholds)
    return {
        "id": index,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(feature_count),
            "num_nodes": str(node_count),
            "size_leaf_vector": "1",
        },
        "parents": parents.tolist(),
        "left_children": scatter_to_nodes(targets[:, LOW], -1),
        "right_children": scatter_to_nodes(targets[:, HIGH], -1),
        "default_left": scatter_to_nodes(targets[:, MISSING] == targets[:, LOW], 0),
        "split_indices": scatter_to_nodes(splits["variable"], 0),
        "split_conditions": scatter_to_nodes(cuts, values),
        "split_type": [0] * node_count,
        "loss_changes": scatter_to_nodes(statistics[:, 0], 0.0),
        "base_weights": values.tolist(),
        "sum_hessian": tree.covers.tolist(),
        **{f"categories{suffix}": [] for suffix in ("", "_nodes", "_segments", "_sizes")},
    }
