"""What is known of a model on a server."""

import msgspec


class Served(msgspec.Struct, frozen=True):
    name: str
    context: int = 0  # 0 where the server does not tell
    max_output: int = 0
    parameters: int = 0
    tools: bool = False
    vision: bool = False
    thinking: bool = False
    relayed: bool = False  # the server passes prompts on to a cloud service
    features: frozenset[str] = frozenset()  # what its adapter needs to know, such as the kinds of thinking
    price: tuple[float, float] | None = None  # dollars per million tokens read and written
    always_thinks: bool = False
    efforts: tuple[str, ...] = ()  # the reasoning efforts that it takes, where the server tells
    aliases: tuple[str, ...] = ()
    default_context: int = 0  # what Ollama gives it when a request names none; 0 until that is known
    problem: str = ""  # why the server cannot describe it, in a list of models
