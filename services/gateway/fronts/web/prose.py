"""Markdown as the page draws it: a tree in which an element is `[tag, children, attributes]` and text is a string."""

from markdown_it.tree import SyntaxTreeNode

from hearth.services.gateway.render.markdown import parse

Element = str | tuple[str, list["Element"], dict[str, object]]
_REDRAWN_BY_LINE = 2000  # characters of a block, past which it is sent again only at the end of a line


def elements_of(text: str) -> list[Element]:
    return [_element(node) for node in parse(text, links=False).children]


def _element(node: SyntaxTreeNode) -> Element:
    match node.type:
        case "text":
            return node.content
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return "code", [node.content], {}
        case "fence" | "code_block":
            return "pre", [node.content], {"language": node.info.strip()}
    tag = "h3" if node.type == "heading" else "span" if node.type == "inline" or node.hidden else node.tag
    return tag, list(map(_element, node.children)), {"start": node.attrs["start"]} if "start" in node.attrs else {}


class ProseStream:
    """Of a text that comes in pieces, only the last block is read and sent again."""

    def __init__(self, kind: str) -> None:
        self.kind, self._rest, self._is_new = kind, "", True
        self.is_behind = False

    def add(self, text: str) -> dict[str, object]:
        """What the page is to draw: the blocks that are final now, and the one that is still open."""
        self._rest += text
        self.is_behind = len(self._rest) > _REDRAWN_BY_LINE and bool(text) and "\n" not in text
        if self.is_behind:
            return {}
        # An unfinished line may yet turn into anything, so it settles nothing.
        blocks = parse(self._rest[: self._rest.rfind("\n") + 1], links=False).children
        settled = list(map(_element, blocks[:-1]))
        if settled and blocks[-1].map:
            self._rest = "\n".join(self._rest.split("\n")[blocks[-1].map[0] :])
        starts, self._is_new = self._is_new, False
        return {"prose": {"starts": starts, "settled": settled, "open": elements_of(self._rest)}}
