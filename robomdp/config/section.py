"""The base class of a config's sections, and the number types that they share."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from robomdp.errors import unknown

# Far beyond any robot, but small enough that a product of a few values stays finite.
_LARGEST = 1e12
_SMALLEST_POSITIVE = 1e-12

# Strict, so that `true` or "3" is never taken for a number.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-_LARGEST, le=_LARGEST)]
Positive = Annotated[Number, Field(gt=0, ge=_SMALLEST_POSITIVE)]
NotNegative = Annotated[Number, Field(ge=0)]
# People switch a limit off with a number such as 1e99.
Limit = Annotated[float, Field(strict=True, gt=0, ge=_SMALLEST_POSITIVE, le=1e100)]
Count = Annotated[int, Field(strict=True, ge=1, lt=2**31)]  # logs count steps in int32

Bound = TypeVar("Bound")
# [low, high], or one number for both.
Range = Annotated[
    tuple[Bound, Bound],
    BeforeValidator(lambda ends: (ends, ends) if isinstance(ends, int | float) else ends),
    AfterValidator(lambda ends: (min(ends), max(ends))),
]


class ConfigSection(BaseModel, frozen=True, defer_build=True):
    """A read-only table that refuses unknown keys, and suggests the right one."""

    @classmethod
    def known_keys(cls) -> list[str]:
        """The keys that this table may have."""
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table  # pydantic reports the wrong type
        known = cls.known_keys()
        for key in table:
            if key in known:
                continue
            for name, field in cls.model_fields.items():
                if key in _keys_of(field.annotation):
                    raise ValueError(f"'{key}' stands outside its section. Put it under [{name}].")
            raise ValueError(unknown("key", key, known))
        return table


def _keys_of(annotation: Any) -> list[str]:
    """The keys of a field that is a section. Any other field has none."""
    return annotation.known_keys() if hasattr(annotation, "known_keys") else []
