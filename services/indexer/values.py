"""What an expression can turn out to be."""

from collections.abc import Iterable
from typing import NamedTuple


class Is:
    """Plain numbers, since naming a member of an Enum is slow enough to show in the time that linking takes."""

    MODULE = 0  # a file, or a folder if its path ends with a slash
    FUNCTION = 1
    TYPE = 2
    INSTANCE = 3
    SUPER = 4
    COLLECTION = 5
    ACCESSOR = 6  # a collection's own method, which gives its elements or the collection
    FOREIGN = 7
    UNKNOWN = 8


class Value(NamedTuple):
    kind: int
    path: str = ""
    scope: str = ""
    # A collection's elements, an accessor's result, or the receiver of a bound method.
    inner: "tuple[Value, ...]" = ()
    # It is `self` or its class, so it stands for whichever subclass the method is called on.
    is_self: bool = False
    # Its class is known exactly, as after a constructor or for `super`, so no override can run instead.
    exact: bool = False
    # One of several things that share a name, and nothing tells which is meant.
    doubtful: bool = False


Values = tuple[Value, ...]
FOREIGN: Values = (Value(Is.FOREIGN),)
UNKNOWN: Values = (Value(Is.UNKNOWN),)
_MOST_VALUES = 12


def merged(groups: Iterable[Values]) -> Values:
    found: Values = ()
    for group in groups:
        found = tuple(dict.fromkeys(found + group)) if found else group
    return found if len(found) <= _MOST_VALUES else UNKNOWN


def leads_somewhere(values: Values) -> bool:
    """Whether any of these is, or holds, something from the workspace."""
    return any(v.kind < Is.COLLECTION or (v.kind == Is.COLLECTION and leads_somewhere(v.inner)) for v in values)
