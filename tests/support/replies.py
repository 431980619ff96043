"""Asking the inference service for a reply."""

from typing import NamedTuple

from hearth.bus.messages.inference import Generate, Message, Notice, Thinking, ToolSpec, Usage, assistant_message

FRANCE = [Message("user", "What is the capital of France?")]
_PATH = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "line": {"type": "integer"}},
    "required": ["path"],
}
READ = ToolSpec("read_file", "Read a file.", _PATH)
FETCH = ToolSpec("fetch_page", "Get a web page.", {"type": "object", "properties": {}}, network=True)


class Answer(NamedTuple):
    message: Message
    usage: Usage
    events: list

    @property
    def text(self):
        return self.message.content

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]

    @property
    def thinking(self):
        return "".join(event.text for event in self.events if isinstance(event, Thinking))


def collected(events):
    return Answer(assistant_message(events), events[-1], events)


async def generate(bus, messages, max_tokens=20, **options):
    return collected([event async for event in bus.stream(Generate(messages, max_tokens, **options))])
