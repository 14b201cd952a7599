"""The ``reference`` directive, which documents every name in a package's ``__all__``."""

import inspect
import textwrap
from importlib import import_module

from sphinx.ext.napoleon.docstring import NumpyDocstring
from sphinx.util.docutils import SphinxDirective

from tidytree import Metric


class Reference(SphinxDirective):
    """Lists a package's functions, and then its classes with every public member."""

    required_arguments = 1

    def run(self):
        """Return the nodes of the package that the directive's argument names."""
        package = import_module(f"tidytree.{self.arguments[0]}")
        # The entry of a metric includes its _vec form.
        exports = {
            name: getattr(package, name) for name in package.__all__ if not name.endswith("_vec")
        }
        names = sorted(exports, key=lambda name: (inspect.isclass(exports[name]), name.lower()))
        entries = [format_entry(name, exports[name]) for name in names]
        return self.parse_text_to_nodes("\n\n".join([".. currentmodule:: tidytree", *entries]))


def format_entry(name, value):
    """Return the reStructuredText of the public function, metric or class `value`."""
    if isinstance(value, Metric):
        docstring = textwrap.indent(str(NumpyDocstring(inspect.getdoc(value))), "   ")
        return (
            f".. py:function:: {name}{format_signature(value)}\n"
            f"                 {name}_vec{format_signature(value.vec)}\n\n{docstring}"
        )
    if not inspect.isclass(value):
        return f".. autofunction:: {name}"
    external_bases = [
        base.__name__ for base in value.__mro__ if not base.__module__.startswith("tidytree")
    ]
    return (
        f".. autoclass:: {name}()\n   :members:\n   :special-members: __call__\n"
        f"   :inherited-members: {', '.join(external_bases)}"
    )


def format_signature(function):
    """Return the signature of `function` without annotations, as autodoc prints the others."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([item.replace(annotation=item.empty) for item in parameters]))


def setup(app):
    """Register the directive with the Sphinx application `app`."""
    app.add_directive("reference", Reference)
    return {"parallel_read_safe": True}
