"""Trees, forests and boosting: one tree format, its three builders and the exporters."""

from tidytree.tree.forest.forest import Forest
from tidytree.tree.parttree import geom_parttree
from tidytree.tree.rpart import rpart
from tidytree.tree.tree import Tree

__all__ = ["Forest", "Tree", "geom_parttree", "rpart"]
