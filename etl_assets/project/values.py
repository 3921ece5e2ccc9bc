"""The building blocks of the model: its base class, and small values such as `5m` and `20%`."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Annotated, Any, ClassVar, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import core_schema

from etl_assets.errors import suggestion
from etl_assets.registry import registry

Place = tuple[str | int, ...]


class Quoted(str):
    """A scalar that was written in quotes. Where no key gives it a type, it is text."""


class Mistake(ValueError):
    """A fault in the project file, at a path of keys below the value being validated."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at: Place = at


def _unknown_key(key: str, data: Mapping[str, Any], valid: Iterable[str]) -> Mistake:
    if data[key] is None and not key.isidentifier():
        hint = "Inside {…} YAML splits at each comma. Quote the value that it is part of."
        return Mistake(f"unknown key. {hint}", key)
    return Mistake(f'unknown key "{key}". {suggestion(key, valid)}', key)


class Spec(BaseModel):
    """A mapping of the project file. Attribute docstrings become the JSON Schema's descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    is_stated: ClassVar[bool] = True
    """False for a kind that only our own code makes, and that no project file can name."""

    @classmethod
    def yaml_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = cls.yaml_keys()
        for key in data:
            if key not in keys:
                raise _unknown_key(key, data, keys)
        # A key with nothing after it counts as absent.
        return {key: value for key, value in data.items() if value is not None}


@dataclass(frozen=True)
class ByKind:
    """Validates a mapping as the one registered kind whose name is among its keys."""

    family: str
    default: type[Spec] | None = None

    @property
    def models(self) -> dict[str, type[Spec]]:
        kinds = getattr(registry(), self.family).items()
        return {name: kind.model for name, kind in kinds if kind.model.is_stated}

    def __get_pydantic_core_schema__(self, *_: object) -> Any:
        any_model = core_schema.simple_ser_schema("any")
        return core_schema.no_info_plain_validator_function(self._validate, serialization=any_model)

    def __get_pydantic_json_schema__(self, _: object, handler: Any) -> Any:
        models = [*filter(None, [self.default]), *self.models.values()]
        return handler(TypeAdapter(reduce(or_, models)).core_schema)

    def _validate(self, data: Any) -> Spec:
        if isinstance(data, Spec):
            return data
        kinds, default = self.models, self.default
        if data is None and default:
            return default()
        if not isinstance(data, dict):
            raise ValueError(f"expected a mapping with one of: {', '.join(kinds)}.")
        found = [key for key in data if key in kinds]
        # One kind's name may be an option of another.
        found = [a for a in found if all(b in kinds[a].yaml_keys() for b in found)] or found
        if len(found) > 1:
            raise Mistake(f'"{found[0]}" and "{found[1]}" cannot be combined.', found[1])
        if found:
            return kinds[found[0]].model_validate(data)
        valid = dict.fromkeys([*kinds, *(key for k in kinds.values() for key in k.yaml_keys())])
        for key in data:
            if key not in valid:
                raise _unknown_key(key, data, valid)
        if default:
            return default.model_validate(data)
        raise ValueError(f"needs one of: {', '.join(kinds)}.")


def one_of(choices: Callable[[], Iterable[str]]) -> GetPydanticSchema:
    """Validate like a Literal, for names that are known only once plug-ins have registered."""

    def validate(value: Any) -> Any:
        if value not in (known := list(choices())):
            raise ValueError(f"expected {', '.join(map(repr, known[:-1]))} or {known[-1]!r}.")
        return value

    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(validate),
        lambda *_: {"enum": list(choices()), "type": "string"},
    )


@dataclass(frozen=True)
class Limit:
    """A number of rows, or a share of them."""

    amount: Fraction = Fraction(0)
    is_share: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        if re.fullmatch(r"\d+", text):
            return cls(Fraction(text))
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?%", text)
        if not match or Fraction(match[1]) > 100:
            raise ValueError(f'"{text}" is neither a count such as 10 nor a share such as 0.5%.')
        return cls(Fraction(match[1]) / 100, is_share=True)

    def allows(self, count: int, total: int) -> bool:
        return count <= (self.amount * total if self.is_share else self.amount)

    def __bool__(self) -> bool:
        return bool(self.amount)

    def __str__(self) -> str:
        return f"{float(self.amount * 100):g}%" if self.is_share else str(self.amount)


_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_RATE_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60,
               "h": 3600, "hour": 3600, "d": 86400, "day": 86400}  # fmt: skip


def parse_duration(text: str) -> dt.timedelta:
    if text == "0":
        return dt.timedelta(0)
    if not (match := re.fullmatch(r"(\d{1,8}(?:\.\d+)?) ?([smhd])", text)):
        raise ValueError(f'"{text}" is not a duration such as 30s, 5m, 26h or 1d.')
    return dt.timedelta(seconds=float(match[1]) * _UNITS[match[2]])


def spell_duration(duration: dt.timedelta) -> str:
    seconds = duration.total_seconds()
    unit = next((u for u, size in _UNITS.items() if seconds and seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"


@dataclass(frozen=True)
class Rate:
    """A limit of `starts` within any `per` seconds."""

    starts: int
    per: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([1-9]\d*) ?/ ?(\w+)", text)
        if not match or match[2] not in _RATE_UNITS:
            raise ValueError(f'"{text}" is not a rate such as 2/min, 10/hour or 1/day.')
        return cls(int(match[1]), _RATE_UNITS[match[2]])


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, sorted(available_timezones()))
        raise ValueError(f'"{name}" is not a time zone. {hint}') from None
    return name


def _callable(text: str) -> str:
    if not re.fullmatch(r"[\w.]+:\w+", text):
        raise ValueError(f'"{text}" is not of the form module:function.')
    return text


def parsed(parse: Callable[[str], Any], json_type: Any = str) -> PlainValidator:
    def validate(value: Any) -> Any:
        if isinstance(value, list | dict):
            raise ValueError("expected one value.")
        return parse(str(value))

    return PlainValidator(validate, json_schema_input_type=json_type)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_AS_TEXT = PlainSerializer(str)

Duration = Annotated[dt.timedelta, parsed(parse_duration), _AS_TEXT]
RowLimit = Annotated[Limit, parsed(Limit.parse, int | str), _AS_TEXT]
RateLimit = Annotated[Rate, parsed(Rate.parse), _AS_TEXT]
Zone = Annotated[str, AfterValidator(_zone)]
Function = Annotated[str, AfterValidator(_callable)]
# Kept as it was typed, so that 007 and 9.99 reach their column exactly.
Scalar = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]
Names = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])]


def or_its_url(model: type[BaseModel]) -> BeforeValidator:
    """Let a model be written as just its `url`."""
    return BeforeValidator(
        lambda value: {"url": value} if isinstance(value, str) else value,
        json_schema_input_type=str | model,
    )
