"""Commands about what the user and the workspace add to Hearth."""

from hearth.bus.messages.extensions import ExpandCommand, Extension, Kind, ListExtensions
from hearth.configs.errors import UsageError, nearest
from hearth.services.gateway.render.blocks import Block, Note, Send, Table, warnings
from hearth.services.gateway.session.slash import registry
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState, Option


async def refresh(state: ChatState) -> list[Extension]:
    """Learn the user's own commands and personas, for /help and for completion."""
    found = await state.call(ListExtensions(("command", "skill", "persona")))
    ready = [extension for extension in found if extension.state == "ready"]
    state.custom = {f"/{e.name}": e.description for e in ready if e.kind != "persona"}
    state.personas = [Option(e.name, e.description) for e in ready if e.kind == "persona"]
    return found


async def is_custom(state: ChatState, name: str) -> bool:
    return any(e.kind != "persona" and f"/{e.name}".lower() == name.lower() for e in await refresh(state))


async def run_custom(state: ChatState, name: str, arguments: str) -> list[Block]:
    if not await is_custom(state, name):
        raise registry.unknown(name, state.custom)
    return [Send(await state.call(ExpandCommand(name[1:], arguments)))]


@command("/persona [NAME]", complete=lambda state: state.personas)
async def persona(state: ChatState, argument: str) -> list[Block]:
    """Switch the manner of the answers; bare, pick one."""
    broken = {e.name: e.problem for e in await refresh(state) if e.kind == "persona" and e.state != "ready"}
    known = {option.value: option.detail for option in state.personas}
    current = state.settings.persona or "default"
    if not argument and not state.front.attended:
        return [
            Table([(name + (" *" if name == current else ""), does) for name, does in known.items()], ("PERSONA", "IS"))
        ]
    name = next((name for name in known if name.lower() == argument.lower()), argument)
    name = name or await state.front.choose("Which persona?", state.personas, current) or ""
    if name and name not in known:
        meant = f"There is no persona '{name[:100]}'. Did you mean '{nearest(name[:100], known)}'?"
        raise UsageError(broken.get(name) or meant)
    state.invocation.change(persona=name or current)
    return [Note(f"The persona is {name or current}.")]


async def _listed(state: ChatState, kind: Kind, plural: str, where: str) -> list[Block]:
    state.front.progress(f"Looking for {plural}")
    if not (found := await state.call(ListExtensions((kind,)))):
        return [Note(f"There are no {plural}. Put them in {where}, under {state.invocation.home.config} or .hearth/.")]
    rows = [(e.name, e.origin, e.state, "; ".join(filter(None, (e.description, e.detail)))) for e in found]
    problems = warnings(dict.fromkeys(e.problem for e in found if e.problem))
    return [Table(rows, (kind.upper(), "FROM", "STATE", "ABOUT")), *problems]


@command("/skills")
async def skills(state: ChatState, _argument: str) -> list[Block]:
    """List the skill packs.

    `/NAME` uses one by hand.
    """
    return await _listed(state, "skill", "skills", "skills/NAME/SKILL.md")


@command("/hooks")
async def hooks(state: ChatState, _argument: str) -> list[Block]:
    """List the commands that run on events."""
    return await _listed(state, "hook", "hooks", "hooks.toml")


@command("/middleware")
async def middleware(state: ChatState, _argument: str) -> list[Block]:
    """List what wraps each request to the model."""
    return await _listed(state, "middleware", "middleware files", "middleware/")


@command("/mcp")
async def mcp(state: ChatState, _argument: str) -> list[Block]:
    """List the MCP servers and their tools."""
    return await _listed(state, "mcp", "MCP servers", "mcp.json")
