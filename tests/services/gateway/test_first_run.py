"""The guided set-up."""

import tomllib

from hearth.services.lib.models.catalog import chat_models
from tests.support.hearth_home import SMALL_MODEL
from tests.support.hub import running_hub
from tests.support.terminal import CTRL_D, DOWN, ENTER, ESCAPE, INVITATION, Terminal


def answer(chat, question, *keys):
    """Once the question's own list is listening."""
    chat.until(lambda: "Enter takes it" in chat.screen.shown.partition(question)[2])
    chat.press(*keys)


def introduce(chat, user="", assistant=""):
    for question, name in (("your name?", user), ("the assistant's?", assistant)):
        chat.see(question)
        chat.press(name, ENTER)
    answer(chat, "Which temperament?", DOWN, ENTER)


def saved(hearth):
    return tomllib.loads(hearth.home.config_file.read_text())


def test_offline_with_ollamas_model_and_no_questions_the_next_time(hearth, model, claude, shop):
    hearth.only_models()
    hearth.env |= model.env | {"HEARTH_MODEL": "", "ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key}
    with Terminal(hearth, shop) as chat:
        answer(chat, "use the network?", ESCAPE)
        assert (chat.exit_status(), hearth.home.config_file.exists()) == (130, False)
    with Terminal(hearth, shop) as chat:
        answer(chat, "use the network?", DOWN, ENTER)
        answer(chat, "Which model?")
        assert ("Claude" in chat.screen.shown, "download " in chat.screen.shown) == (False, False)
        chat.press(ENTER)
        introduce(chat, "Zoë", "Ember")
        chat.see("ctx:0%")
        assert "Ember 0." in chat.screen.shown
        assert ("ollama:qwen-scripted" in chat.status_line, "offline" in chat.status_line) == (True, True)
    assert (saved(hearth)["model"], saved(hearth)["offline"], claude.paths) == ("ollama:qwen-scripted", True, [])
    assert saved(hearth)["identity"] == {"user": "Zoë", "assistant": "Ember", "temperament": "curious"}
    with Terminal(hearth, shop) as chat:
        chat.see(INVITATION)
        chat.press(CTRL_D)
        assert (chat.exit_status(), "Welcome" in chat.screen.text) == (0, False)


def test_a_refused_download_leads_back_to_the_list_which_has_claude_if_there_is_a_key(hearth, claude, shop):
    hearth.only_models()
    with running_hub() as hub:
        hearth.env |= {"HEARTH_MODEL": "", "HF_ENDPOINT": hub.url}
        hearth.env |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key}
        with Terminal(hearth, shop, lines=40) as chat:
            answer(chat, "use the network?", ENTER)
            answer(chat, "Which model?", ENTER)
            answer(chat, "refused")
            assert claude.paths == []
            chat.press("claude", ENTER)
            answer(chat, "Which Claude?", "haiku", ENTER)
            introduce(chat)
            chat.see(INVITATION)
    assert saved(hearth)["model"] == "anthropic:claude-haiku-4-5"


def test_a_download_that_is_chosen_is_installed(hearth, shop):
    folder, weights = hearth.only_models(), SMALL_MODEL.read_bytes()
    with running_hub() as hub:
        hub.files = {
            f"{m.repo}/{name}": weights[:9999] for m in chat_models().values() for name in (m.file, m.projector)
        }
        with Terminal(hearth, shop, env={"HEARTH_MODEL": "", "HF_ENDPOINT": hub.url}) as chat:
            answer(chat, "use the network?", ENTER)
            answer(chat, "Which model?", ENTER)
            introduce(chat)
            chat.see(INVITATION)
    assert (folder / f"{saved(hearth)['model']}.gguf").exists()


def test_init_asks_and_enter_keeps_a_name(hearth, shop):
    hearth.only_models(**{"mine.gguf": SMALL_MODEL})
    hearth.run("init", "--name", "Ada")
    with Terminal(hearth, shop, "init") as init:
        introduce(init, "", "Ember")
        answer(init, "Which model?", ENTER)
        assert init.exit_status() == 0
    assert saved(hearth)["identity"] == {"user": "Ada", "assistant": "Ember", "temperament": "curious"}
    assert saved(hearth)["model"] == "mine"
