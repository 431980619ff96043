import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from hearth.configs.errors import HearthError
from hearth.services.agent.tools.web_client import check_address
from tests.support.hearth_home import NOWHERE
from tests.support.scripted_api import Handler, running_api

PAGE = "<title>Café</title><script>no()</script><nav>Menu</nav><h1>Hi</h1><p>a &amp;\n b</p><pre>x\n  y</pre>"
NETWORK_TOOLS = {"web_search", "fetch_page", "weather", "translate"}


class Services(Handler):
    """Answers as each service's documentation says that it does."""

    def serve(self, body):
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append(body or query)
        if path == "/search" and query.get("format") == "json":
            self.send_json(200, {"results": [{"url": "https://example.com", "title": query["q"], "content": "a < b"}]})
        elif path == "/brave" and self.headers["X-Subscription-Token"] == self.server.key:
            hit = {"url": "https://example.com", "title": "T", "description": "<strong>bold</strong> &amp; plain"}
            self.send_json(200, {"web": {"results": [hit]}})
        elif path == "/places":
            places = [
                {"name": "Paris", "latitude": n, "longitude": 2, "admin1": a} for n, a in enumerate(["IDF", "Texas"])
            ]
            self.send_json(200, {"results": places} if query["name"] == "Paris" else {})
        elif path == "/forecast":
            now = dict.fromkeys(query["current"].split(","), 3)
            daily = {"time": ["2030-01-01"]} | {name: [63] for name in query["daily"].split(",")}
            self.send_json(200, {"current": now, "daily": daily})
        elif path == "/translate":
            known = body["target"] == "de"
            self.send_json(*((200, {"translatedText": "Hallo"}) if known else (400, {"error": "xx is not supported"})))
        elif path == "/page":
            self.begin(200, "text/html; charset=iso-8859-1")
            self.wfile.write(PAGE.encode("latin-1"))
        elif path in ("/moved", "/circle", "/to-file"):
            self.send_response(302)
            self.send_header("Location", {"/moved": "/page", "/circle": "/circle", "/to-file": "file:///a"}[path])
            self.end_headers()
        else:
            self.begin({"/brave": 401, "/busy": 429}.get(path, 404))


@pytest.fixture
def api(workspace):
    with running_api(Services) as server:
        places = {"searxng": "", "brave": "/brave", "geocoding": "/places", "weather": "/forecast", "translate": ""}
        workspace.settings |= {f"web.{name}_url": server.url + path for name, path in places.items()}
        workspace.settings |= {"web.fetch": True, "web.weather": True, "own_hosts": ["127.0.0.1"]}
        yield server


def offered(workspace):
    return NETWORK_TOOLS & set(workspace.ok("tools_available").replace(",", " ").split())


def test_a_tool_that_is_not_set_up_is_not_offered_and_says_how(workspace):
    assert offered(workspace) == set()
    assert "web.translate_url" in workspace.refused("translate", text="a", target="de")
    listed = json.loads(workspace.command("tool", "--json").stdout)["tools"]
    assert {tool["name"] for tool in listed if tool["unavailable"] and tool["network"]} == NETWORK_TOOLS
    assert {tool["name"] for tool in listed if tool["core"]} >= {"read_file", "shell", "tool_search"}


def test_nothing_is_sent_offline_unapproved_or_with_a_secret(workspace, api):
    assert offered(workspace) == NETWORK_TOOLS
    assert "not approved" in workspace.refused("web_search", query="a", answer="no")
    assert "secret" in workspace.refused("web_search", query="why is ghp_" + "a1" * 18 + " wrong")
    workspace.settings["own_hosts"] = []
    assert "own_hosts" in workspace.refused("fetch_page", url=f"{api.url}/page")
    workspace.settings["offline"] = True
    assert offered(workspace) == set()
    assert "offline" in workspace.refused("web_search", query="a")
    assert api.requests == []


def test_search_by_searxng_or_brave(workspace, api):
    assert workspace.ok("web_search", query="a&b=ü") == "a&b=ü\nhttps://example.com\na < b"
    workspace.settings |= {"web.searxng_url": "", "web.brave": True}
    workspace.env["BRAVE_API_KEY"] = "wrong"
    assert "BRAVE_API_KEY" in workspace.refused("web_search", query="a")
    workspace.env["BRAVE_API_KEY"] = api.key
    assert workspace.ok("web_search", query="a").endswith("bold & plain")


def test_a_page_is_read_as_text(workspace, api):
    assert workspace.ok("fetch_page", url=f"{api.url}/moved") == "Café\n# Hi\na & b\nx\n  y"
    for path, cause in {
        "circle": "redirects more",
        "to-file": "not a web address",
        "no": "404",
        "busy": "Wait",
    }.items():
        assert cause in workspace.refused("fetch_page", url=f"{api.url}/{path}")
    assert "Cannot reach" in workspace.refused("fetch_page", url=NOWHERE)


def test_weather_and_translation(workspace, api):
    assert workspace.ok("weather", place="Paris, texas").startswith(
        "Paris, Texas: overcast, 3.0 °C, wind 3.0 km/h\n2030-01-01: rain"
    )
    assert api.requests[-1]["latitude"] == "1.0"
    assert workspace.call("weather", place="Nowhere").result == "empty"
    assert workspace.ok("translate", text="Hello", target="de") == "Hallo"
    assert api.requests[-1] == {"q": "Hello", "source": "auto", "target": "de", "format": "text"}
    assert "xx is not supported" in workspace.refused("translate", text="Hello", target="xx")


def test_only_public_addresses_pass_the_check():
    """The check is a pure function: none of these is connected to."""
    private = "127.0.0.1 10.0.0.1 169.254.169.254 100.64.0.1 0.0.0.0 ::1 :: fe80::1%eth0 ::ffff:10.0.0.1 64:ff9b::a00:1"
    for address in private.split():
        with pytest.raises(HearthError, match="not a public address"):
            check_address("example.com", address, ["192.168.0.0/16"])
    assert check_address("example.com", "93.184.216.34", []) is None
    assert check_address("wiki", "192.168.1.2", ["192.168.0.0/16"]) is None
