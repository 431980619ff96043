"""Scripts among markup: Vue and Svelte components, and pages."""

import dataclasses

from tree_sitter import Node

from hearth.services.lib.syntax import components, facts
from hearth.services.lib.syntax.extractor import Extractor
from hearth.services.lib.syntax.facts import key
from hearth.services.lib.syntax.languages.typescript import TYPESCRIPT
from hearth.services.lib.syntax.nodes import part, text

# A name alone in the markup is a handler or a component, which the framework calls.
_QUERY = "(program (expression_statement [(identifier) (member_expression)] @hook.called))"
_VUE_QUERY = """
(export_statement value: [(object) @hook.options (call_expression arguments: (arguments . (object) @hook.options))])
"""


def _options(extractor: Extractor, node: Node) -> None:
    """With Vue's options, the markup and `this` both see a component's methods and computed values."""
    component = extractor.expr(node)[1]
    for section in node.named_children:
        members = part(section, "value")
        if text(part(section, "key")) not in ("methods", "computed") or members is None or members.type != "object":
            continue
        scope = extractor.expr(members)[1]
        for member in members.named_children:
            name = text(part(member, "key") or part(member, "name") or member)
            if value := extractor.facts.get(key(scope, name)):
                extractor.facts[key(component, name)] += value
            if defined := extractor.definition_of(member):
                extractor.facts[key(defined[1], facts.OWNER)] = [[facts.OBJECT, component]]
                extractor.facts[key("", name)].append(defined)


_COMPONENT = dataclasses.replace(TYPESCRIPT, query=TYPESCRIPT.query + _QUERY)
SVELTE = dataclasses.replace(_COMPONENT, prepare=components.svelte_code)
PAGE = dataclasses.replace(_COMPONENT, prepare=components.page_code)
VUE = dataclasses.replace(
    _COMPONENT,
    query=_COMPONENT.query + _VUE_QUERY,
    hooks={**TYPESCRIPT.hooks, "options": _options},
    prepare=components.vue_code,
)
