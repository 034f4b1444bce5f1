"""The specification of how an input is read: each option's value, source and reason."""

from collections.abc import Iterator, Mapping, Set
from typing import Any, Literal, TypedDict

import numpy as np

from fmeasure.core.types import Json

PER_ROW_OPTIONS = ("sample_weight", "frequency", "cluster")
EXPLICIT_REASON = "it was passed"
EQUIVALENT_REASON = "every candidate gives the same result"


class SpecField(TypedDict):
    """The value of one option, and where it comes from."""

    value: Any
    source: Literal["explicit", "inferred"]
    reason: str


class InputSpec(Mapping[str, SpecField]):
    """How an input was read: a mapping from each option's name to its value, source and reason.

    Examples
    --------
    >>> import fmeasure
    >>> fmeasure.evaluate([{"a"}, {"b"}], [{"a"}, set()]).input_spec["task"]
    {'value': 'multilabel', 'source': 'inferred', 'reason': 'each row holds a set'}
    """

    def __init__(self, fields: Mapping[str, SpecField] = frozendict()) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> SpecField:
        return self._fields[name].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        values = (f"{name}={field['value']!r}" for name, field in self.items())
        return f"InputSpec({', '.join(values)})"

    def to_dict(self) -> Json:
        """Return the fields as plain JSON values."""
        return dict(self)


class SpecBuilder:
    """The options of one call, to which rules add the values that they infer.

    Attributes
    ----------
    explicit
        The options that the caller passed. None of them is None.
    assumed
        The options of the candidate that is being tried. Rules treat them as explicit.
    options
        Both of those, and the values inferred so far.
    """

    def __init__(
        self, explicit: Mapping[str, Any], assumed: Mapping[str, Any] = frozendict()
    ) -> None:
        self.explicit = explicit
        self.assumed = assumed
        self.options = {**explicit, **assumed}
        self._inferred: dict[str, tuple[Any, str]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.options

    def get(self, name: str, default: Any = None) -> Any:
        """Return the explicit or inferred value of the option `name`."""
        return self.options.get(name, default)

    def is_explicit(self, *names: str) -> bool:
        """Return whether the caller or the candidate sets any of the options."""
        return any(name in self.explicit or name in self.assumed for name in names)

    def infer(self, name: str, value: Any, reason: str) -> Any:
        """Record `value` unless the option has one, and return the option's value.

        None says that no single value of the option expresses what was inferred.
        """
        if name not in self.options:
            self._inferred[name] = value, reason
            if value is not None:
                self.options[name] = value
        return self.options.get(name)

    def adopt_inferences(self, other: SpecBuilder) -> None:
        """Record the values that `other` inferred, in place of those inferred earlier."""
        for name, (value, reason) in other._inferred.items():
            if name in self._inferred:
                self.options.pop(name, None)
            self.infer(name, value, reason)

    def build(self) -> InputSpec:
        """Return the specification. It holds no reference to per-row data."""
        fields = {
            name: SpecField(
                value=_serialize(name, value), source="explicit", reason=EXPLICIT_REASON
            )
            for name, value in self.explicit.items()
        }
        assumptions = {name: (value, EQUIVALENT_REASON) for name, value in self.assumed.items()}
        for name, (value, reason) in (assumptions | self._inferred).items():
            fields[name] = SpecField(
                value=_serialize(name, value), source="inferred", reason=reason
            )
        return InputSpec(fields)


def _serialize(name: str, value: Any) -> Any:
    """Convert an option's value to JSON. A list of one item becomes that item."""
    if name in PER_ROW_OPTIONS and not isinstance(value, str):
        return "a value per row"
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Set):
        value = sorted(value, key=str)
    if isinstance(value, Mapping):
        return {str(key): _serialize(name, item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        items = [_serialize(name, item) for item in value]
        return items[0] if len(items) == 1 else items
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return getattr(value, "__name__", type(value).__name__) if callable(value) else str(value)
