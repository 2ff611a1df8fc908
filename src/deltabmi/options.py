"""Turns plain values from a config or a stored file into checked dataclasses."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from annotated_types import Ge, Gt, Le, Lt

from deltabmi.errors import DeltaBMIError

T = TypeVar("T")

Count = Annotated[int, Gt(0)]
Whole = Annotated[int, Ge(0)]
Draws = Annotated[int, Ge(100)]  # of a bootstrap
Seed = Annotated[int, Ge(0), Lt(2**31)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Several = Annotated[int, Ge(2)]
Fraction = Annotated[float, Gt(0), Le(1)]
Probability = Annotated[float, Ge(0), Lt(1)]


def parse(kind: type[T], values: Mapping[str, Any] | Any, where: str) -> T:
    """Build `kind` from `values`. `where` prefixes the option's name in an error, as in "model."."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    # A plain dataclass cannot be given a config directly, but inherits one from a container.
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    try:
        return TypeAdapter(list[kind], config=config).validate_python([values])[0]  # type: ignore[valid-type]
    except ValidationError as invalid:
        first = invalid.errors()[0]
        name = (where + ".".join(str(part) for part in first["loc"][1:])).rstrip(".: ")
        if first["type"] == "unexpected_keyword_argument":
            raise DeltaBMIError(f"{name} is not an option. Check its spelling and indentation.") from None
        if first["type"] == "missing":
            raise DeltaBMIError(f"{name} is required.") from None
        expected = "Input should be a list, as in [a,b]" if first["type"] == "tuple_type" else first["msg"]
        raise DeltaBMIError(f"{name} cannot be {first['input']!r}. {expected}.") from None
