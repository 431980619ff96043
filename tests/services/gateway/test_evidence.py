"""In each front the deciding lines are there before the model's first word, and stand under the answer once."""

import json
import threading

from playwright.async_api import expect

from tests.services.gateway.test_web_page import say
from tests.support.stdio import raw_client
from tests.support.terminal import Terminal
from tests.support.web import opened, running_web

QUESTION, REPLY = "Does add_vat round the amount?", "No, `add_vat` only multiplies."
LINE = "return amount * (1 + VAT_RATE)"


def held(model):
    model.script = [[gate := threading.Event(), REPLY]]
    return gate


def is_under_the_answer(text):
    return text.count(LINE) == 1 and text.index("only multiplies") < text.index(LINE)


def test_a_single_question_on_a_screen_and_in_a_pipe(shared, repository, model):
    gate = held(model)
    with Terminal(shared, repository, "-p", QUESTION, env=model.env) as terminal:
        terminal.see(LINE)
        gate.set()
        assert terminal.exit_status() == 0
    assert is_under_the_answer(terminal.screen.text)
    held(model).set()
    done = shared.run("-C", repository, "-p", QUESTION, "--json", env=model.env)
    result = json.loads(done.stdout)
    assert is_under_the_answer(result["answer"])
    assert LINE in result["sources"][0]["text"]
    assert LINE in done.stderr


def test_the_chat(shared, repository, model):
    gate = held(model)
    with Terminal(shared, repository, env=model.env) as chat:
        chat.begin(QUESTION)
        chat.see(LINE)
        gate.set()
        assert is_under_the_answer(chat.outcome())


async def test_the_page(shared, repository, model):
    gate = held(model)
    with running_web(shared, repository, env=model.env) as web:
        async with opened(web) as page:
            await say(page, QUESTION)
            await expect(page.locator(".turn")).to_contain_text(LINE)
            gate.set()
            await expect(page.locator(".turn .facts")).to_be_visible()
            assert is_under_the_answer(await page.locator(".turn").inner_text())


def test_an_editor(shared, repository, model):
    gate, chunks = held(model), []
    with raw_client(shared, "rpc", env=model.env) as editor:
        editor.call("initialize", protocolVersion=1)
        session = editor.call("session/new", cwd=str(repository), mcpServers=[])["result"]["sessionId"]
        asked = editor.send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": QUESTION}])
        editor.until(lambda message: LINE in json.dumps(message))
        gate.set()
        while (message := editor.read()).get("id") != asked:
            update = message["params"].get("update", {})
            chunks += [update["content"]["text"]] if update.get("sessionUpdate") == "agent_message_chunk" else []
    assert is_under_the_answer("".join(chunks))
