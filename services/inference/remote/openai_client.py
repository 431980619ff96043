"""OpenAI's SDK for one request, with its errors as Hearth's."""

import contextlib
from collections.abc import AsyncIterator

import httpx2
import openai

from hearth.services.inference.remote import fields
from hearth.services.inference.remote.job import Job
from hearth.services.lib.models import failures


@contextlib.asynccontextmanager
async def connected(job: Job, sent: fields.OptionalFields) -> AsyncIterator[openai.AsyncOpenAI]:
    server, http = job.server, job.client()
    try:
        # The SDK would retry in silence, and the user is to see the wait.
        async with openai.AsyncOpenAI(
            api_key=server.key or "none",
            base_url=server.provider.url,
            http_client=http,
            timeout=http.timeout,
            max_retries=0,
        ) as client:
            yield client
    except openai.APIStatusError as error:
        raise fields.refusal(job, sent, error.status_code, error.body, error.response.headers) from None
    except openai.APIConnectionError as error:
        raise failures.broken(server, error.__cause__) from None
    except openai.APIError as error:
        raise fields.refusal(job, sent, 200, error.body or error.message, {}) from None
    except (httpx2.HTTPError, ValueError) as error:
        raise failures.broken(server, error) from None
