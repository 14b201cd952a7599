"""`geom_parttree`: a plotnine layer that shades the leaf regions of a tree."""

from typing import Any, Protocol, runtime_checkable

lazy from plotnine import aes

from tidytree.core.errors import TidytreeTypeError
from tidytree.tree.tree import Tree
lazy from tidytree.plots.parttree_layer import ParttreeLayer
lazy from tidytree.tree.export.parttree import build_parttree_layer


@runtime_checkable
class TreeProvider(Protocol):
    """A fitted model or workflow, which may contain a decision tree."""

    def _get_tree(self, caller: str) -> Tree:
        """Return the tree with its preprocessor, or raise if the model is not a tree."""


def geom_parttree(
    data: Tree | TreeProvider,
    mapping: aes | None = None,
    *,
    flip: bool | None = None,
    **kwargs: Any,
) -> ParttreeLayer:
    """Shade the leaf regions of a tree that splits on one or two predictors.

    The layer matches the predictors to the plot's axes by name, and is drawn beneath all other
    layers.

    Parameters
    ----------
    data
        A `Tree`, or a fitted model or workflow that contains one.
    mapping
        Aesthetic mappings. By default ``fill`` is the prediction, whose column has the name of
        the outcome.
    flip
        The axis assignment for a plot whose axes have other names. False puts the formula's first
        predictor on x, and True puts it on y.
    **kwargs
        Parameters of ``geom_rect``, such as ``alpha`` and ``color``.

    Examples
    --------
    >>> from plotnine import aes, geom_point, ggplot
    >>> iris = load_data("iris")
    >>> scatter = ggplot(iris, aes("Petal.Length", "Petal.Width", color="Species")) + geom_point()
    >>> plot = scatter + geom_parttree(rpart("Species ~ .", iris))
    """
    if not isinstance(data, Tree | TreeProvider):
        raise TidytreeTypeError(
            "geom_parttree() needs data to be a Tree, a fitted model or a fitted workflow, "
            f"not a {type(data).__name__}."
        )
    tree = data if isinstance(data, Tree) else data._get_tree("geom_parttree()")
    return build_parttree_layer(tree._data, tree._computed_predictors, mapping, flip, kwargs)
