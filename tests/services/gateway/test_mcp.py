import json

import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.support.hearth_home import write_files
from tests.support.stdio import MALFORMED, raw_client

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def official_client(hearth, folder, *flags, **options):
    server = StdioServerParameters(command=hearth.executable, args=["mcp", *flags], env=hearth.env, cwd=folder)
    return Client(server, read_timeout_seconds=120, **options)


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def test_the_official_client_searches_a_new_folder_and_no_chat_model_is_loaded(hearth, shop):
    hearth.env["HEARTH_MODEL"] = "/no/such/model.gguf"
    async with official_client(hearth, shop) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["search"].input_schema["required"] == ["query"]
        assert [name for name, tool in tools.items() if not tool.annotations.read_only_hint] == ["locate", "remember"]

        steps = []

        async def on_progress(done, _total, _message):
            steps.append(done)

        found = await client.call_tool("search", {"query": "how is the total price computed?"}, None, on_progress)
        best = found.structured_content["hits"][0]
        assert (best["path"], best["start"], best["end"]) == ("shop/basket.py", 12, 14)
        assert steps == sorted(set(steps)) != []
        within = await answer(client, "search", query="price", path=str(shop / "shop/tax.py"), k="3")
        assert {hit["path"] for hit in within["hits"]} <= {"shop/tax.py"}

        async def symbols(tool, key="hits", **arguments):
            return [node["symbol"] for node in (await answer(client, tool, **arguments))[key]]

        assert await symbols("find", symbol="add_vat") == ["shop.tax.add_vat"]
        assert await symbols("callers", symbol="add_vat") == ["shop.basket.Basket.total_price"]
        assert await symbols("callees", symbol="Basket.total_price") == ["shop.tax.add_vat"]
        assert await symbols("imports", symbol="shop.tax", direction="down") == ["shop.basket"]
        assert "test_digest" in (await symbols("blast", "tests", symbol="PasswordHasher.digest"))[0]
        assert (await answer(client, "callers", symbol="PasswordHasher.digest", limit=1))["truncated"]
        assert (await answer(client, "callers", symbol="add_vta"))["suggestions"] == ["shop.tax.add_vat"]
        assert "add_vat" in (await answer(client, "repository_map"))["map"]

        write_files(shop, {"shop/gift.py": "from shop.basket import Basket\n\n\nclass Hamper(Basket): ...\n"})
        while not await symbols("inherits", symbol="Basket"):
            pass
        assert await symbols("inherits", symbol="Basket") == ["shop.gift.Hamper"]

        wrong = await client.call_tool("search", {"q": "tax"})
        assert wrong.is_error
        assert "search(query, k?, path?, language?)" in wrong.content[0].text
        with pytest.raises(MCPError, match="Did you mean 'search'"):
            await client.call_tool("serch", {})
        assert hearth.services()["inference"]["state"] == "stopped"

        hearth.run("config", "set", "tools.disabled", "recall, graph")
        assert {"recall", "callers"}.isdisjoint(tool.name for tool in (await client.list_tools()).tools)
        refused = await client.call_tool("recall", {"query": "anything"})
        assert (refused.is_error, "tools.disabled" in refused.content[0].text) == (True, True)
        hearth.run("config", "unset", "tools.disabled")

        hearth.run("down")
        assert await symbols("find", symbol="add_vat") == ["shop.tax.add_vat"]


async def test_what_is_remembered_is_recalled_and_what_was_said_offline_is_kept_back(shared, shop):
    shared.run("-C", shop, "memory", "add", "The staging server is called birch.", env={"HEARTH_OFFLINE": "1"})
    async with official_client(shared, shop, mode="legacy") as client:
        stored = await answer(client, "remember", text="The production server is called larch.")
        hits = (await answer(client, "recall", query="what is the server called?"))["hits"]
    assert stored["id"] in [hit["id"] for hit in hits]
    assert "birch" not in str(hits)
    assert {"birch", "larch"} <= set(
        str(shared.json("-C", shop, "memory", "recall", "server")).replace(".", " ").split()
    )


def test_a_malformed_request_gets_an_error_and_the_server_goes_on(shared, shop):
    with raw_client(shared, "-C", shop, "mcp") as client:
        assert client.call("initialize", **HELLO)["result"]["serverInfo"]["name"] == "hearth"
        client.notify("notifications/initialized")
        for message, expected in MALFORMED:
            assert client.refusal_of(message) == expected
        assert client.refusal_of({"jsonrpc": "2.0", "id": 6, "method": "tools/call", "params": [1]}) == (6, -32600)
        assert client.call("tools/call", name=7)["error"]["code"] == -32602
        client.notify("notifications/cancelled", requestId=[])
        write_files(shop, {".hearth/config.toml": "local_only = true\n"})  # which holds with no restart
        refused = client.call("tools/call", name="search", arguments={"query": "tax"})["result"]
        assert refused["isError"]
        assert "hearth mcp --offline" in refused["content"][0]["text"]


def test_requests_from_a_pipe_are_answered_before_the_server_ends(shared, shop):
    messages = [
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "find", "arguments": {"symbol": "add_vat"}}},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
    done = shared.run("-C", shop, "mcp", "--offline", stdin=lines)
    assert json.loads(done.stdout.splitlines()[-1])["result"]["structuredContent"]["hits"][0]["path"] == "shop/tax.py"
