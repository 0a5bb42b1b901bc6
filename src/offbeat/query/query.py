"""The options of a query. Python, the command line and HTTP all take theirs from here.

`offbeat --help` reads this file, so it loads neither NumPy nor Polars.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.limits import MAX_LIST_LENGTH

#: The options of `similar`, and of `together`.
FILTER_OPTIONS = ("n", "where", "allow", "deny", "rules")
BASKET_OPTIONS = (*FILTER_OPTIONS, "repeats")


class PerUser(NamedTuple):
    """An `allow` or a `deny` that differs from user to user."""

    #: A table of user and item, or a mapping from user to items.
    table: Any
    #: Further items, which hold for every user.
    shared: list[Any]


class Query(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """What shapes a list, apart from the history. It is checked when it is made."""

    n: Annotated[int | None, Meta(description="Items in a list; by default 10, or as fitted.")] = (
        None
    )
    where: Annotated[
        str | None, Meta(description="Only items that pass, as in: price < 5 and stock > 0")
    ] = None
    allow: Annotated[
        Any, Meta(description="Only these items. A table of user and item is for each user alone.")
    ] = None
    deny: Annotated[
        Any, Meta(description="Never these items. A table of user and item is for each user alone.")
    ] = None
    repeats: Annotated[
        bool | None, Meta(description="Let a user's own items return; by default as fitted.")
    ] = None
    adventure: Annotated[
        float | None, Meta(description="From 0, no boosts, to 1; by default the budget's.")
    ] = None
    rerank: Annotated[
        Any, Meta(description="The re-ranker that chooses each list from a longer one.")
    ] = None
    rules: Annotated[
        Any, Meta(description="What each list keeps to: caps, spacing, promotions and value.")
    ] = None
    explain: Annotated[bool, Meta(description="Say why each item is there.")] = False

    def __post_init__(self) -> None:
        if self.n is not None:
            check_length(self.n)
        if not (self.where is None or isinstance(self.where, str)):
            raise InputError(f"where must be text, as in 'price < 5', not {self.where!r}")
        if self.allow is not None:
            self.allow = _item_filter("allow", self.allow)
        if self.deny is not None:
            self.deny = _item_filter("deny", self.deny)
        if self.repeats not in (None, False, True):
            raise InputError(f"repeats must be True or False, not {self.repeats!r}")
        adventure = self.adventure
        if not (adventure is None or (isinstance(adventure, Real) and 0 <= float(adventure) <= 1)):
            raise InputError(f"adventure must be a number from 0 to 1, not {adventure!r}")
        if self.explain not in (None, False, True):
            raise InputError(f"explain must be True or False, not {self.explain!r}")

    @classmethod
    def of(cls, n: int | None, options: Mapping[str, Any], only: tuple[str, ...] = ()) -> Query:
        """From a method's keywords; an unknown one is refused with the known ones."""
        if only and (other := options.keys() - only):
            raise SettingsError(f"this list takes {', '.join(only)}, not {min(other)}")
        try:
            return cls(n=n, **options)
        except TypeError:
            if unknown := options.keys() - OPTIONS.keys():
                known = ", ".join(OPTIONS)
                raise SettingsError(f"there is no option {min(unknown)!r}, only {known}") from None
            raise


class Option(NamedTuple):
    type: Any
    default: Any
    description: str


OPTIONS = {
    field.name: Option(field.type.__origin__, field.default, field.type.__metadata__[0].description)
    for field in msgspec.structs.fields(Query)
}


def takes_options[Method: Callable[..., Any]](*names: str) -> Callable[[Method], Method]:
    """Show a method's `**options` by name, in its signature and at `{options}` in its docstring."""

    def document(method: Method) -> Method:
        signature = inspect.signature(method)
        *own, _ = signature.parameters.values()
        keywords = (
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=OPTIONS[name].default)
            for name in names
            if name not in signature.parameters
        )
        method.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        lines = "\n    ".join(f"{name}: {OPTIONS[name].description}" for name in names)
        method.__doc__ = (inspect.getdoc(method) or "").replace("{options}", lines)
        return method

    return document


def check_length(n: Any, limited: bool = True) -> None:
    if not (type(n) is int or isinstance(n, Integral)) or int(n) < 1:
        raise InputError(f"n must be a whole number of at least 1, not {n!r}")
    if limited and int(n) > MAX_LIST_LENGTH:
        raise LimitError(f"n is {n:,}; the limit is {MAX_LIST_LENGTH:,}")


def id_list(name: str, ids: Any) -> list[Any]:
    """An argument's ids as a list. A string, a table or a mask iterates too, but not over ids."""
    if hasattr(ids, "columns"):
        raise InputError(f"{name} must be a list of ids; give one column of the table")
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InputError(f"{name} must be a list of ids, as in [{ids!r}]")
    values = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    if values and type(values[0]).__name__ == "bool":  # Python's, or NumPy's
        raise InputError(f"{name} must be a list of ids, not of true and false")
    if values and isinstance(values[0], Iterable) and not isinstance(values[0], str | bytes):
        raise InputError(f"{name} must be a list of ids, but it holds {values[0]!r}")
    return values


def _item_filter(name: str, given: Any) -> list[Any] | PerUser:
    if isinstance(given, PerUser):
        return given
    if isinstance(given, Mapping):
        return PerUser({user: id_list(f"{name}[{user!r}]", given[user]) for user in given}, [])
    given = list(given) if isinstance(given, Iterator) else given
    pairs = isinstance(given, list) and given and isinstance(given[0], tuple | dict)
    if pairs or len(getattr(given, "columns", ())) > 1:
        return PerUser(given, [])
    return id_list(name, given)
