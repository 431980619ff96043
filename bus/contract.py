"""Base types for messages. A request's class names its reply type, so the type checker sees both ends."""

import functools
import os
from typing import Any, ClassVar, Generic, TypeVar, get_args

from msgspec import Struct, field

from hearth.configs.settings import Settings

R = TypeVar("R")


def _git_variables() -> dict[str, str]:
    names = ("PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
    return {name: os.environ[name].encode(errors="replace").decode() for name in names if name in os.environ}


class Context(Struct, frozen=True):
    """Everything about the caller that a service may depend on. Calls made for a request inherit it."""

    workspace: str
    settings: Settings
    models: str  # the caller's folder of models
    user_home: str
    environment: dict[str, str] = field(default_factory=dict)  # the caller's variables, for a turn
    pid: int = field(default_factory=os.getpid)  # the front's process, with which its background jobs end
    # Where the caller's git and its settings are. None of them is a secret, so every service is sent them.
    git_variables: dict[str, str] = field(default_factory=_git_variables)

    def __repr__(self) -> str:
        return f"Context({self.workspace!r})"  # the environment holds keys


# Only these are sent the caller's environment. Another service could save its context, and the keys with it.
GET_ENVIRONMENT = frozenset({"agent", "inference", "memory"})


class Addressed(Struct, frozen=True):
    service: ClassVar[str]
    # Safe to run again if its worker dies before any output.
    idempotent: ClassVar[bool] = False


class Request(Addressed, Generic[R], frozen=True):
    """A call with one reply of type R."""


class Stream(Addressed, Generic[R], frozen=True):
    """A call that yields chunks of type R."""


class Question(Struct, Generic[R], frozen=True):
    """Something a worker asks its caller in mid-call. The answer has type R."""


class Event(Struct, frozen=True, tag=True):
    """News for whoever has subscribed. Its topic is its class name."""


class Confirm(Question[bool], frozen=True):
    text: str


QUESTIONS: dict[str, type[Question[Any]]] = {"Confirm": Confirm}


def method_name(kind: type[Addressed]) -> str:
    return f"{kind.service}.{kind.__name__}"


@functools.cache
def reply_type(kind: type) -> Any:
    """The R that a request, stream or question class was declared with."""
    return next(get_args(base)[0] for base in kind.__orig_bases__ if get_args(base))  # type: ignore[attr-defined]
