"""The base of every settings object: immutable, checked when made, saved as JSON."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Self

import msgspec

from offbeat.errors import SettingsError

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e30)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Fields are checked against their annotations. Subclasses repeat `frozen` and `kw_only`."""

    def __post_init__(self) -> None:
        for name, annotation in _annotations(type(self)).items():
            if annotation is Any:
                continue
            given = getattr(self, name)
            try:
                # Not strict, so that text from a command line becomes numbers and booleans.
                checked = msgspec.convert(_without_numpy(given), annotation, strict=False)
            except msgspec.ValidationError as error:
                choices = getattr(annotation, "__args__", ())
                named = choices and all(isinstance(choice, str) for choice in choices)
                cause = f"choose from {', '.join(choices)}" if named else error
                raise SettingsError(f"{name}={given!r} is not valid: {cause}") from None
            self._settle(name, checked)

    def _settle(self, name: str, value: Any) -> None:
        msgspec.structs.force_setattr(self, name, value)

    def replace(self, **changes: Any) -> Self:
        """Change some settings. The object itself is immutable.

        Args:
            changes: The new values, by name.

        Returns:
            A checked copy.

        Example:
            >>> offbeat.MMR().replace(diversity=0.9).diversity
            0.9
        """
        return self.from_dict(msgspec.structs.asdict(self) | changes)

    def to_dict(self) -> dict[str, Any]:
        """All of the settings.

        Returns:
            Their JSON values, by name. What has none, such as a table, is None.

        Example:
            >>> offbeat.Cover(max_loss=0.5).to_dict()
            {'candidates': None, 'max_loss': 0.5}
        """
        values: dict[str, Any] = msgspec.to_builtins(self, enc_hook=lambda _: None)
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`.

        Args:
            values: Settings by name. An unknown name is refused with the known ones.

        Returns:
            The checked settings.

        Example:
            >>> offbeat.MMR.from_dict({"on": "usage"}) == offbeat.MMR(on="usage")
            True
        """
        if unknown := [key for key in values if key not in cls.__struct_fields__]:
            known = ", ".join(cls.__struct_fields__)
            raise SettingsError(f"{cls.__name__} has no setting {unknown[0]!r}; it has {known}")
        return cls(**values)


def _without_numpy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_numpy(each) for key, each in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


@cache
def _annotations(cls: type[Settings]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(cls)}
