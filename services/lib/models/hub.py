"""Files from the Hugging Face hub. Its own downloader starts over after an interruption, so this one resumes."""

import contextlib
import functools
import hashlib
import os
import re
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import httpx2
from huggingface_hub import get_hf_file_metadata, get_session, hf_hub_url, set_client_factory
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]
from huggingface_hub.utils._http import hf_request_event_hook

from hearth.configs.errors import Code, HearthError
from hearth.services.lib import network

_CONNECT_SECONDS = 15.0
_READ_SECONDS = 120.0
_ATTEMPTS = 3


class _ByProxy(httpx2.BaseTransport):
    """httpx fails on a proxy variable that it cannot use, such as a desktop's ALL_PROXY, even where another applies."""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            transport = _transport(network.proxy_among(urllib.request.getproxies(), str(request.url)))
        except (OSError, ValueError, httpx2.InvalidURL) as error:
            raise network.unusable_variable(error) from None
        with network.socks_errors():
            return transport.handle_request(request)


@functools.cache
def _transport(proxy: str | None) -> httpx2.HTTPTransport:
    return httpx2.HTTPTransport(proxy=proxy)


set_client_factory(
    lambda: httpx2.Client(
        transport=_ByProxy(), event_hooks={"request": [hf_request_event_hook]}, follow_redirects=True, timeout=None
    )
)


class RemoteFile(NamedTuple):
    repo: str
    name: str
    size: int
    etag: str

    def target(self, folder: Path) -> Path:
        return folder / Path(self.name).name

    def partial(self, folder: Path) -> Path:
        """Named after the content, so that a file which changed on the hub is never resumed."""
        return folder / f"{Path(self.name).name}.{hashlib.sha256(self.etag.encode()).hexdigest()[:16]}.part"


class MissingFile(HearthError):
    pass


@contextlib.contextmanager
def _explained(repo: str, name: str) -> Iterator[None]:
    try:
        yield
    except OfflineModeIsEnabled:
        raise HearthError(f"HF_HUB_OFFLINE is set, so {repo} cannot be downloaded. Unset it.", Code.OFFLINE) from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        if status >= 500 or status == 429:
            raise HearthError(f"The model hub is not working (HTTP {status}). Try again later.", Code.NETWORK) from None
        if status == 404:
            raise MissingFile(f"The hub has no {name} in {repo} (HTTP 404).", Code.REFUSED) from None
        advice = "If the model is gated, accept its terms and set HF_TOKEN."
        raise HearthError(f"The hub refused {repo} (HTTP {status}). {advice}", Code.REFUSED) from None
    except httpx2.HTTPError as error:
        raise HearthError(
            f"No network: cannot reach the model hub for {repo} ({str(error) or type(error).__name__}). "
            "Connect and try again, and the download resumes.",
            Code.NETWORK,
        ) from None


def look_up(repo: str, name: str) -> RemoteFile:
    with _explained(repo, name):
        found = get_hf_file_metadata(hf_hub_url(repo, name), timeout=_READ_SECONDS / 4)
    if found.size is None:
        raise HearthError(f"The hub gave no size for {name} in {repo}. Is a proxy in the way?", Code.NETWORK)
    return RemoteFile(repo, name, found.size, found.etag or "")


def bytes_present(remote: RemoteFile, folder: Path) -> int:
    for path in (remote.target(folder), remote.partial(folder)):
        if path.exists():
            return min(path.stat().st_size, remote.size)
    return 0


def download(remote: RemoteFile, folder: Path, on_bytes: Callable[[int], None]) -> Path:
    """Fetch a file into `folder`, going on from an earlier attempt. `on_bytes` gets how much of it is there."""
    target, partial = remote.target(folder), remote.partial(folder)
    if target.exists() and target.stat().st_size == remote.size:
        return target
    partial.touch()
    failures = 0
    with _explained(remote.repo, remote.name):
        while (before := partial.stat().st_size) < remote.size:
            try:
                _append(remote, partial, on_bytes)
                if partial.stat().st_size <= before:
                    raise httpx2.ReadError("the server sent nothing more")
            except httpx2.TransportError:
                failures = failures + 1 if partial.stat().st_size <= before else 0
                if failures >= _ATTEMPTS:
                    raise
                time.sleep(0.5 * failures)
    if not _is_intact(remote, partial):
        partial.unlink()
        raise HearthError(f"The download of {remote.name} was damaged and has been deleted. Try again.", Code.NETWORK)
    return partial.replace(target)


def _append(remote: RemoteFile, partial: Path, on_bytes: Callable[[int], None]) -> None:
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if have := partial.stat().st_size:
        headers["Range"] = f"bytes={have}-"
    url, timeout = hf_hub_url(remote.repo, remote.name), httpx2.Timeout(_READ_SECONDS, connect=_CONNECT_SECONDS)
    with get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
        hf_raise_for_status(response)
        with partial.open("ab" if response.status_code == 206 else "wb") as file:
            for block in response.iter_bytes():
                file.write(block)
                on_bytes(file.tell())


def _is_intact(remote: RemoteFile, path: Path) -> bool:
    if path.stat().st_size != remote.size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", remote.etag):  # only large files carry their SHA-256
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == remote.etag
