from hearth.api import Hearth as Hearth
from hearth.api import connect as connect
from hearth.configs.errors import HearthError as HearthError
from hearth.extending import Message as Message
from hearth.extending import Middleware as Middleware
from hearth.extending import Request as Request
from hearth.extending import Response as Response
from hearth.extending import ToolCall as ToolCall
from hearth.extending import ToolSpec as ToolSpec
from hearth.extending import tool as tool

__version__: str
