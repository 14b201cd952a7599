"""xgboost's evaluation metrics, and the rule that ends a fit when one stops improving."""

from collections.abc import Callable

import numpy as np
from attrs import define, field
lazy from scipy.special import gammaln

from tidytree.core.arrays import Floats
from tidytree.tree.boosting.kernels.state import Floats32
from tidytree.tree.boosting.objectives import Objective

_MIN_PREDICTION = 1e-16

DEFAULT_METRICS = frozendict(
    {
        "reg:squarederror": "rmse",
        "reg:logistic": "rmse",
        "binary:logistic": "logloss",
        "multi:softprob": "mlogloss",
        "count:poisson": "poisson-nloglik",
        "reg:quantileerror": "quantile",
    }
)


def list_metrics(objective_name: str) -> tuple[str, ...]:
    """Return the names of the metrics that `EarlyStopping` computes for an objective."""
    if objective_name == "multi:softprob":
        return "mlogloss", "merror"
    binary_metrics = ("logloss", "error", "auc") if objective_name == "binary:logistic" else ()
    return "rmse", "mae", DEFAULT_METRICS[objective_name], *binary_metrics


def _log(predictions: Floats) -> Floats:
    return np.log(np.maximum(predictions, _MIN_PREDICTION))


# The loss of each row, from its outcome, its prediction and the quantile of the objective.
_ROW_LOSSES: frozendict[str, Callable[[Floats, Floats, float], Floats]] = frozendict(
    {
        "rmse": lambda y, estimate, _: (y - estimate) ** 2,
        "mae": lambda y, estimate, _: np.abs(y - estimate),
        "logloss": lambda y, estimate, _: -y * _log(estimate) - (1 - y) * _log(1 - estimate),
        "error": lambda y, estimate, _: np.abs(y - (estimate > 0.5)),
        "mlogloss": lambda y, estimate, _: -_log(estimate[np.arange(len(y)), y.astype(np.intp)]),
        "merror": lambda y, estimate, _: np.sign(np.abs(y - estimate.argmax(axis=1))),
        "poisson-nloglik": lambda y, estimate, _: gammaln(y + 1) + estimate - y * _log(estimate),
        "quantile": lambda y, estimate, quantile: (y - estimate) * (quantile - (y < estimate)),
    }
)


def _compute_auc(y: Floats, estimate: Floats, weights: Floats | None) -> float:
    """Return the area under the ROC curve, or 0.5 if `y` has one class."""
    if y.min() == y.max():
        return 0.5
    ranks, row_weights = (
        np.unique(estimate, return_inverse=True)[1],
        1 if weights is None else weights,
    )
    positives, negatives = (np.bincount(ranks, row_weights * part) for part in (y, 1 - y))
    # The complement is exactly 0 for a perfect ranking, so rounding cannot look like progress.
    misranked_weight = negatives @ (np.cumsum(positives) - positives / 2)
    return float(1 - misranked_weight / (positives.sum() * negatives.sum()))


@define
class EarlyStopping:
    """The metric of each round on the monitored rows, which have the `outcome` and `weights`."""

    objective: Objective
    metric: str
    max_stalled_rounds: int
    outcome: Floats
    weights: Floats | None
    history: list[float] = field(factory=list)
    best_round_count: int = 0

    def record_round(self, margins: Floats32) -> bool:
        """Score the last rows of `margins` after a round, and return whether to stop."""
        objective, margins = self.objective, margins[:, -len(self.outcome) :]
        estimate = objective.apply_inverse_link(margins) * objective.scale + objective.offset
        if self.metric == "auc":
            score, sign = _compute_auc(self.outcome, estimate, self.weights), -1
        else:
            losses = _ROW_LOSSES[self.metric](self.outcome, estimate, objective.quantile)
            score, sign = float(np.average(losses, weights=self.weights)), 1
        self.history.append(score**0.5 if self.metric == "rmse" else score)
        if (
            len(self.history) == 1
            or sign * self.history[-1] < sign * self.history[self.best_round_count - 1]
        ):
            self.best_round_count = len(self.history)
        return len(self.history) - self.best_round_count >= self.max_stalled_rounds
