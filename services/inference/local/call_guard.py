"""Puts a local model under a grammar from where it names a tool to the end of that call."""

from collections.abc import Sequence

from hearth.bus.messages.inference import ToolCall, ToolSpec
from hearth.services.inference.local.call_grammar import call_grammar
from hearth.services.inference.local.sampler import Sampler
from hearth.services.inference.markup import Splitter
from hearth.services.lib.call_syntax import HEADS, Form


class CallGuard:
    """The name is left free, because a tool can be called before it is offered, and a near miss is mended later."""

    def __init__(self, sampler: Sampler, tools: Sequence[ToolSpec]) -> None:
        self._sampler = sampler
        self._tools = tools
        self._calls = 0  # begun so far
        self._searched = 0  # characters

    def require(self, form: Form, prefill: str) -> None:
        """The reply, which starts with `prefill`, is a call of one of the tools."""
        self._sampler.hold(call_grammar(form, self._tools), prefill)
        self._calls = 1

    def follow(self, text: str) -> None:
        """`text` is the reply so far, from its first call on."""
        for form, pattern in HEADS.items():
            if head := pattern.search(text, self._searched):
                self._searched = head.end()
                # The same tags in a value, or in a fence, begin no call.
                if (calls := self._count_calls(text[: head.end()])) > self._calls:
                    self._calls = calls
                    tool = next((tool for tool in self._tools if tool.name == head[1]), ToolSpec(head[1], "", {}))
                    self._sampler.hold(call_grammar(form, [tool]), text[head.start() :])

    def _count_calls(self, text: str) -> int:
        splitter = Splitter(may_think=False, tools=self._tools)
        return sum(isinstance(part, ToolCall) for part in (*splitter.feed(text), *splitter.finish()))
