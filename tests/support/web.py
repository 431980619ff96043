"""`hearth web`, as a script reaches it and as Chromium does."""

import contextlib
import json
import shutil
from urllib.parse import urlsplit

import httpx2
from playwright.async_api import async_playwright, expect

_QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
_PATIENCE_SECONDS = 90


def calling(name, **arguments):
    """A step of the scripted model's reply."""
    return {"message": {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}}


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def until(events, kind):
    return next(event for event in events if event["type"] == kind)


class Web:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        assert self.url, process.stderr.read()
        self.origin, _, self.token = self.url.partition("/?token=")
        self.port = urlsplit(self.url).port
        options = {"base_url": self.origin, "timeout": _PATIENCE_SECONDS, "trust_env": False}
        self.http = httpx2.Client(headers={"Authorization": f"Bearer {self.token}"}, **options)
        self.stranger = httpx2.Client(**options)

    def call(self, method, route, status=200, **body):
        response = self.http.request(method, f"/api/{route}", json=body or None)
        assert response.status_code == status, response.text
        return response.json()

    @contextlib.contextmanager
    def stream(self, route, **body):
        """Leaving it hangs up."""
        with self.http.stream("POST", f"/api/{route}", json=body) as response:
            assert response.status_code == 200, response.read()
            yield map(json.loads, response.iter_lines())

    def events(self, route, answer=None, **body):
        heard = []
        with self.stream(route, **body) as events:
            for event in events:
                heard.append(event)
                if event["type"] == "Question":
                    self.call("POST", f"questions/{event['id']}", answer=answer)
        return heard


@contextlib.contextmanager
def running_web(hearth, workspace, *flags, env=None):
    with hearth.start("-C", workspace, "web", "--port", 0, *(flags or ["--no-browser"]), env=env) as process:
        try:
            web = Web(process)
            with web.http, web.stranger:
                yield web
        finally:
            process.kill()


@contextlib.asynccontextmanager
async def opened(web, **options):
    """The page. A script's error, a breach of the content policy or a request to any other origin fails the test."""
    assert shutil.which("chromium"), "The page's tests need Chromium. Run scripts/servers."
    expect.set_options(timeout=_PATIENCE_SECONDS * 1000)
    faults = []
    async with async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET.split())
        page = await browser.new_page(**options)
        page.set_default_timeout(_PATIENCE_SECONDS * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(f"{web.origin}/") or faults.append(request.url))
        await page.goto(web.url)
        yield page
        assert not faults, faults
        await browser.close()
