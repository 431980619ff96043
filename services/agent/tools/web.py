"""Tools that use the network. Each is off until it is set up, and shows what it would send."""

import contextlib
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote, urljoin

import msgspec
from msgspec import Meta, Struct

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.tools.page_text import page_text
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.web_client import MAX_BODY_BYTES, Reply, exchange, host_in
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.redact import redact

T = TypeVar("T")
Query = Annotated[str, Meta(min_length=1, max_length=400)]
_MOST_REDIRECTS = 5
# The WMO's weather codes, by the lowest of each group.
_SKIES = {0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 51: "drizzle"}
_SKIES |= {56: "freezing drizzle", 61: "rain", 66: "freezing rain", 71: "snow", 80: "rain showers"}
_SKIES |= {85: "snow showers", 95: "thunderstorm"}


def _permit(ctx: ToolContext, url: str, sent: str) -> None:
    host = host_in(url)
    if redact(unquote(sent)) != unquote(sent):
        raise blocked("that would send what looks like a secret. Leave it out.")
    ctx.permit(Wish(f"Send this to {host}?", sent, [Subject("host", host)], f"{ctx.tool} with {host}"))


def _ask(ctx: ToolContext, url: str, shape: type[T], if_forbidden: str, **request: Mapping[str, Any]) -> T:
    reply = ctx.wait(
        exchange(url, ctx.context, query=request.get("query"), body=request.get("body"), headers=request.get("headers"))
    )
    host = host_in(url)
    if reply.status in (401, 403, 422):
        raise HearthError(f"{host} refused the request ({reply.status}). {if_forbidden}", Code.BAD_KEY)
    _check_status(host, reply)
    try:
        return msgspec.json.decode(reply.body, type=shape)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise HearthError(f"{host} did not answer as that service does. Check its address under [web].") from None


def _check_status(host: str, reply: Reply) -> None:
    if reply.status == 429:
        raise HearthError(f"{host} has had too many requests. Wait, then try again.", Code.RATE_LIMITED)
    if reply.status >= 300:
        said = re.search(rb'"(?:error|reason)":\s*"([^"]{1,300})', reply.body)
        reason = f": {said[1].decode(errors='replace')}" if said else ""
        raise HearthError(f"{host} answered {reply.status}{reason}. Check the request.", Code.SERVER_FAILED)


class _Found(Struct, frozen=True):
    url: str
    title: str = ""
    content: str | None = None  # SearXNG's excerpt
    description: str | None = None  # Brave's


class _Results(Struct, frozen=True):
    results: list[_Found]


class _Brave(Struct, frozen=True):
    web: _Results | None = None


def _search_missing(context: Context) -> str:
    web = context.settings.web
    if web.searxng_url or (web.brave and context.environment.get("BRAVE_API_KEY")):
        return ""
    return "Set web.searxng_url, or set web.brave to true and export BRAVE_API_KEY."


@tool("LOOK", network=True, missing=_search_missing)
def web_search(ctx: ToolContext, query: Query, count: Annotated[int, Meta(ge=1, le=20)] = 5) -> str:
    """Search the web."""
    web = ctx.settings.web
    _permit(ctx, web.searxng_url or web.brave_url, query)
    if web.searxng_url:
        url, advice = (
            f"{web.searxng_url.rstrip('/').removesuffix('/search')}/search",
            "Add json to search.formats in its settings.yml.",
        )
        found = _ask(ctx, url, _Results, advice, query={"q": query, "format": "json"}).results
    else:
        headers = {
            "X-Subscription-Token": ctx.context.environment["BRAVE_API_KEY"].strip(),
            "Accept": "application/json",
        }
        reply = _ask(
            ctx, web.brave_url, _Brave, "Check BRAVE_API_KEY.", query={"q": query, "count": count}, headers=headers
        )
        found = reply.web.results if reply.web else []
    return "\n\n".join(
        f"{page_text(hit.title)}\n{hit.url}\n{hit.content or page_text(hit.description or '')}" for hit in found[:count]
    )


@tool(
    "LOOK",
    network=True,
    if_empty="The page has no text. It may need a browser.",
    missing=lambda context: "" if context.settings.web.fetch else "Set web.fetch to true.",
)
def fetch_page(ctx: ToolContext, url: Text, start: Annotated[int, Meta(ge=0)] = 0) -> str:
    """Read a web page as text, from the character `start` on."""
    approved = set()
    for _ in range(_MOST_REDIRECTS + 1):
        if (host := host_in(url)) not in approved:
            _permit(ctx, url, url)
            approved.add(host)
        reply = ctx.wait(exchange(url, ctx.context, guarded=True))
        if not 300 <= reply.status < 400 or "location" not in reply.headers:
            break
        try:
            url = urljoin(url, reply.headers["location"])
        except ValueError:
            raise HearthError(f"{host} redirects to something that is not an address. Try another page.") from None
    else:
        raise HearthError(f"The page redirects more than {_MOST_REDIRECTS} times. Try another address.")
    _check_status(host, reply)
    text, limit = mask(_text_of(reply)), ctx.settings.tools.output_characters
    ctx.notices += [f"Only the first {MAX_BODY_BYTES >> 20} MB of the page were read."] if reply.cut else []
    if len(text) > start + limit:
        ctx.more = f"The page has {len(text):,} characters. Go on with start: {start + limit}."
    return text[start : start + limit]


def _text_of(reply: Reply) -> str:
    kind = reply.headers.get("content-type", "").lower()
    text = None if kind.startswith(("image/", "audio/", "video/", "application/pdf")) else decode_text(reply.body)
    if text is None:
        raise HearthError(f"The page is not text ({kind or 'no type'}). Download it with shell.")
    if charset := re.search(r"charset=[\"']?([\w-]+)", f"{kind} {text[:1024].lower() if 'html' in kind else ''}"):
        with contextlib.suppress(LookupError, UnicodeError):
            text = reply.body.decode(charset[1], "replace").lstrip("\ufeff")
    return page_text(text) if "html" in kind else text


class _Place(Struct, frozen=True):
    name: str
    latitude: float
    longitude: float
    admin1: str = ""
    country: str = ""
    country_code: str = ""


class _Places(Struct, frozen=True):
    results: list[_Place] = []


class _Now(Struct, frozen=True):
    temperature_2m: float
    wind_speed_10m: float
    weather_code: int


class _Days(Struct, frozen=True):
    time: list[str]
    weather_code: list[int | None]
    temperature_2m_min: list[float | None]
    temperature_2m_max: list[float | None]


class _Forecast(Struct, frozen=True):
    current: _Now
    daily: _Days


def _sky(code: int | None) -> str:
    return next((_SKIES[low] for low in reversed(_SKIES) if code is not None and low <= code), "unknown")


@tool(
    "LOOK",
    network=True,
    if_empty="No place has that name. Try the nearest town.",
    missing=lambda context: "" if context.settings.web.weather else "Set web.weather to true.",
)
def weather(ctx: ToolContext, place: Query, days: Annotated[int, Meta(ge=1, le=16)] = 3) -> str:
    """Give the weather and forecast for a town, such as "Paris" or "Paris, Texas"."""
    web, advice = ctx.settings.web, "Check web.geocoding_url and web.weather_url."
    _permit(ctx, web.geocoding_url, place)
    town, _, region = (part.strip() for part in place.partition(","))
    places = _ask(ctx, web.geocoding_url, _Places, advice, query={"name": town, "count": 20}).results
    places = [
        p for p in places if not region or region.lower() in map(str.lower, (p.admin1, p.country, p.country_code))
    ]
    if not places:
        return ""
    found = places[0]
    query = {
        "latitude": found.latitude,
        "longitude": found.longitude,
        "current": ",".join(_Now.__struct_fields__),
        "daily": ",".join(_Days.__struct_fields__[1:]),
        "forecast_days": days,
        "timezone": "auto",
    }
    forecast = _ask(ctx, web.weather_url, _Forecast, advice, query=query)
    now, name = forecast.current, ", ".join(filter(None, (found.name, found.admin1, found.country)))
    lines = [f"{name}: {_sky(now.weather_code)}, {now.temperature_2m} °C, wind {now.wind_speed_10m} km/h"]
    for day, code, low, high in zip(*msgspec.structs.astuple(forecast.daily), strict=False):
        lines.append(f"{day}: {_sky(code)}" + (f", {low} to {high} °C" if None not in (low, high) else ""))
    return "\n".join(lines)


class _Translation(Struct, frozen=True, rename="camel"):
    translated_text: str


@tool(
    "LOOK", network=True, missing=lambda context: "" if context.settings.web.translate_url else "Set web.translate_url."
)
def translate(
    ctx: ToolContext, text: Annotated[str, Meta(min_length=1, max_length=20_000)], target: Query, source: Query = "auto"
) -> str:
    """Translate text. Languages are codes, such as en or de."""
    url = f"{ctx.settings.web.translate_url.rstrip('/').removesuffix('/translate')}/translate"
    _permit(ctx, url, f"{text}\n({source} to {target})")
    body = {"q": text, "source": source, "target": target, "format": "text"}
    if key := ctx.context.environment.get("LIBRETRANSLATE_API_KEY"):
        body["api_key"] = key
    return _ask(ctx, url, _Translation, "Check LIBRETRANSLATE_API_KEY.", body=body).translated_text
