"""Which hosts Hearth may talk to. Every HTTP client of a service comes from here, and checks each request."""

import contextlib
import ipaddress
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from hearth.bus.contract import Context
from hearth.bus.messages.inference import ToolSpec
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.settings import Settings

if TYPE_CHECKING:
    import httpx2


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_own(host: str, own_hosts: Iterable[str] = ()) -> bool:
    """Whether `host` is this machine or one of the user's. No name is looked up, since that is traffic too."""
    host = host.lower().strip("[]").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host in (own.lower().rstrip(".") for own in own_hosts)
    return address.is_loopback or any(_in_network(address, own) for own in own_hosts)


def _in_network(address: ipaddress.IPv4Address | ipaddress.IPv6Address, network: str) -> bool:
    try:
        return address in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def check_host(host: str, settings: Settings) -> None:
    if settings.offline and not is_own(host, settings.own_hosts):
        raise HearthError(
            f"Hearth is offline, so it does not connect to {host}. If that machine is yours, add it to own_hosts.",
            Code.OFFLINE,
        )


def offered(tools: Iterable[ToolSpec], settings: Settings) -> tuple[ToolSpec, ...]:
    """The tools that a prompt may mention."""
    return tuple(tool for tool in tools if not (tool.network and settings.offline))


def check_tool(tool: ToolSpec, settings: Settings) -> None:
    if not offered([tool], settings):
        raise HearthError(f"Hearth is offline, and {tool.name} needs the network. Do without it.", Code.OFFLINE)


def http_client(url: str, context: Context, timeout: "httpx2.Timeout") -> "httpx2.AsyncClient":
    """A client for `url`, with the caller's proxy and certificates and none of this process's."""
    import ssl

    import httpx2

    settings, environment = context.settings, context.environment

    async def check(request: httpx2.Request) -> None:
        check_host(request.url.host, settings)

    class Transport(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
            with socks_errors():
                return await super().handle_async_request(request)

    try:
        verify: ssl.SSLContext | bool = True
        if bundle := environment.get("SSL_CERT_FILE") if url.startswith("https") else None:
            verify = ssl.create_default_context(cafile=bundle)
        transport = Transport(verify=verify, proxy=proxy_for(url, context), trust_env=False)
    except (OSError, ValueError, httpx2.InvalidURL) as error:
        raise unusable_variable(error) from None
    return httpx2.AsyncClient(timeout=timeout, transport=transport, trust_env=False, event_hooks={"request": [check]})


def unusable_variable(error: Exception) -> UsageError:
    problem = type(error).__name__  # its text could hold the proxy's password
    return UsageError(
        f"SSL_CERT_FILE or a proxy variable cannot be used ({problem}). Correct or unset it. "
        "A proxy's address starts with http://, https:// or socks5://."
    )


@contextlib.contextmanager
def socks_errors() -> Iterator[None]:
    """httpx lets this one kind of network error through as it is."""
    import httpx2
    import socksio

    try:
        yield
    except socksio.SOCKSError:
        raise httpx2.ProxyError("the proxy does not answer in SOCKS5") from None


def proxy_for(url: str, context: Context) -> str | None:
    settings, environment = context.settings, context.environment
    if settings.offline or is_own(host_of(url), settings.own_hosts):
        return None
    proxies = {name.lower()[:-6]: value for name, value in environment.items() if name.lower().endswith("_proxy")}
    return proxy_among(proxies, url)


def proxy_among(proxies: Mapping[str, str], url: str) -> str | None:
    """`proxies` are by scheme, with "all" and "no"."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(host_of(url), proxies):
        return None
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    return proxy_url(proxy) if proxy else None


def proxy_url(proxy: str) -> str:
    """As HTTP libraries take it. Desktops write socks://, and mean version 5."""
    if proxy.lower().startswith("socks://"):
        return "socks5h" + proxy[len("socks") :]
    return proxy if "://" in proxy else f"http://{proxy}"


def guard_process(settings: Callable[[], Settings]) -> None:
    """While offline, stop any Python library in this process from looking up or reaching a stranger's host."""
    resolving_own = False

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal resolving_own
        if event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
            name = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
            check_host(name, settings())
            resolving_own = settings().offline and not is_own(name)
        elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple) and not resolving_own:
            # The address that one of the user's own names stands for is not known here, and is let through.
            check_host(str(arguments[1][0]), settings())

    sys.addaudithook(audit)
