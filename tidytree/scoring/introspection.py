"""Support for callable objects whose signature and docstring differ per instance."""

from inspect import Signature
from typing import Any, Self

from attrs import frozen


@frozen
class _ComputedAttribute:
    """A descriptor that calls `method_name` on an instance and returns `class_value` on a class.

    A property would not work: `inspect` also reads ``__doc__`` and ``__signature__`` on classes.
    """

    method_name: str
    class_value: object = None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self.class_value if instance is None else getattr(instance, self.method_name)()


class FunctionLike:
    """A base class whose instances `help` and `inspect.signature` present as functions.

    The signature and docstring are built on access, so creating an instance costs nothing extra.
    """

    __slots__ = ()

    __signature__ = _ComputedAttribute("_build_signature")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Every class has its own __doc__, which would shadow an inherited descriptor.
        cls.__doc__ = _ComputedAttribute("_build_docstring", cls.__doc__)  # type: ignore[assignment]

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        # pydoc prints a signature only for routines, which include non-data descriptors.
        return self

    def _build_signature(self) -> Signature:
        """Return the signature of a call to this instance."""
        raise NotImplementedError

    def _build_docstring(self) -> str:
        """Return the docstring of this instance."""
        raise NotImplementedError
