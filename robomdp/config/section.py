"""The base of every table in a config."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from robomdp.errors import unknown

# Far beyond any robot. Products of a few stay finite.
_LARGEST, _SMALLEST_POSITIVE = 1e12, 1e-12

# Strict, so that `true` or "3" is never taken for a number.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-_LARGEST, le=_LARGEST)]
Positive = Annotated[Number, Field(gt=0, ge=_SMALLEST_POSITIVE)]
NotNegative = Annotated[Number, Field(ge=0)]
# People switch a limit off with a number such as 1e99.
Limit = Annotated[float, Field(strict=True, gt=0, ge=_SMALLEST_POSITIVE, le=1e100)]
Count = Annotated[int, Field(strict=True, ge=1, lt=2**31)]  # steps count in int32

Bound = TypeVar("Bound")
# [low, high], or one number for both.
Range = Annotated[
    tuple[Bound, Bound],
    BeforeValidator(lambda ends: (ends, ends) if isinstance(ends, int | float) else ends),
    AfterValidator(lambda ends: (min(ends), max(ends))),
]


class Section(BaseModel, frozen=True, defer_build=True):
    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = cls.known_keys()
        for key in table if isinstance(table, dict) else ():
            if key in known:
                continue
            for name, field in cls.model_fields.items():
                if key in getattr(field.annotation, "known_keys", list)():
                    raise ValueError(f"'{key}' stands outside its section. Put it under [{name}].")
            raise ValueError(unknown("key", key, known))
        return table
