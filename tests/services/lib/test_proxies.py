import socketserver
import threading

import httpx2
import pytest
from msgspec.structs import replace

from hearth.services.lib import network
from tests.support.hub import running_hub, running_socks
from tests.support.wheel_index import claiming, running_index

FILE = "someone/thing:thing.gguf"


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machines(hearth, tmp_path):
    hearth.env = {name: value for name, value in hearth.env.items() if not name.lower().endswith("_proxy")}
    hearth.env["HEARTH_MODELS"] = str(tmp_path / "models")


@pytest.fixture
def not_socks():
    class Refuses(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"socks5://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_model_and_llama_cpp_come_through_a_desktops_socks_proxy(hearth, tmp_path):
    with running_hub() as hub, running_socks() as proxy, running_index(hearth, tmp_path) as index:
        hub.files = {"someone/thing/thing.gguf": b"weights"}
        index.offer_prebuilt(claiming([]))
        hearth.env |= {
            "ALL_PROXY": f"socks://{proxy.address}/",
            "HF_ENDPOINT": f"http://hub.test:{hub.server_port}",
            "HEARTH_INFERENCE_WHEEL_INDEX": f"http://localhost:{index.server_port}/whl",
        }
        hearth.run("pull", FILE)
    assert (tmp_path / "models/thing.gguf").read_bytes() == b"weights"
    assert (set(proxy.names), (index.site / "llama_cpp").exists()) == ({"hub.test", "localhost"}, True)


def test_a_proxy_that_cannot_be_used_is_named_and_its_password_is_not(hearth, not_socks):
    hearth.env["HF_ENDPOINT"] = "http://hub.test"
    assert "does not answer in SOCKS5" in hearth.run("pull", FILE, status=1, env={"ALL_PROXY": not_socks}).stderr
    said = hearth.run("pull", FILE, status=2, env={"ALL_PROXY": "socks4://me:hunter2@127.0.0.1:1"}).stderr
    assert ("socks5://" in said, "hunter2" in said) == (True, False)


async def test_a_service_sees_a_broken_socks_proxy_as_a_network_error(hearth, not_socks):
    context = replace(hearth.context(), environment={"ALL_PROXY": not_socks})
    async with network.http_client("http://server.test", context, httpx2.Timeout(5)) as client:
        with pytest.raises(httpx2.ProxyError):
            await client.get("http://server.test")
