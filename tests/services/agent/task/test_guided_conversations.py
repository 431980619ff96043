"""How a message goes on from the last turn, and the messages that must change nothing."""

import asyncio

import pytest

from hearth.bus.messages.agent import Planned
from hearth.bus.messages.memory import Add, Purge
from hearth.bus.messages.tools import Refusal
from tests.support.projects import FILLER, SHOP
from tests.support.scripted_model import code

FEE = {"till.py": "def late_fee(days):\n    # In cents.\n    return days * 2\n"}
TRIPLED = {"till.py": FEE["till.py"].replace("2", "3")}
REWRITE = code("def late_fee(days):\n    return days * 3")
ASK, PLAN = "triple the days in late_fee", "edit: triple the days in late_fee"


@pytest.mark.parametrize(
    ("message", "kind"),
    [("Help me understand the bug in late_fee", "question"), ("late_fee is ugly, but never mind", "remark")],
)
def test_a_question_or_a_remark_changes_nothing_though_the_reply_has_code(guided, message, kind):
    guided.has(FEE)
    done = guided.say(message, REWRITE, kind=kind, plan=PLAN)
    assert (done.ok, done.parts, done.tool_calls, guided.files) == (True, [], [], FEE)
    assert REWRITE in done.answer


def test_a_question_about_code_that_is_not_there_is_not_left_to_the_models_fancy(guided):
    assert "no files" in guided.say("Where is main?").answer
    guided.has(FEE)
    assert "nothing relevant" in guided.say("Which class steers the satellite?").answer
    assert guided.model.requests == []


def test_an_overview_puts_the_readme_and_the_map_in_the_prompt(guided):
    guided.has(SHOP)
    guided.say("What is this project?")
    (prompt,) = guided.model.prompts
    assert "A tiny web shop" in prompt
    assert "`shop/accounts.py` (`PasswordHasher`" in prompt


def test_thanks_after_an_edit_change_nothing_even_if_they_read_as_an_order(guided):
    guided.has(FEE)
    guided.say(ASK, REWRITE, plan=PLAN)
    done = guided.say("thanks, that works", code("def late_fee(days):\n    return 0"), sequel="thanks", plan=PLAN)
    assert (done.ok, done.tool_calls, guided.files) == (True, [], TRIPLED)


@pytest.mark.parametrize(("reply", "sequel", "files"), [("yes", "yes", TRIPLED), ("no, leave it", "no", FEE)])
def test_a_close_call_is_answered_and_offered(guided, reply, sequel, files):
    guided.has(FEE)
    offer = guided.say(ASK, kind={"change": 0.02, "question": 0.98})
    assert ('say "yes"' in offer.answer, guided.files) == (True, FEE)
    assert guided.say(reply, REWRITE, sequel=sequel, kind="change" if sequel == "yes" else "remark").ok
    assert guided.files == files


def test_a_model_that_gives_no_reading_changes_nothing_and_does_not_end_green(guided):
    guided.has(FEE)
    done = guided.say(ASK, REWRITE, kind={}, plan=PLAN)
    assert (done.ok, guided.files) == (False, FEE)


def test_yes_after_an_answer_applies_the_code_that_it_showed(guided):
    guided.has(FEE)
    guided.say("How could late_fee be made steeper?", f"Change `late_fee` like this:\n{REWRITE}")
    assert guided.files == FEE
    assert guided.say("ok, do that", sequel="yes").ok
    assert (guided.files, len(guided.model.requests)) == (TRIPLED, 1)


def test_the_other_one_takes_the_edit_back_and_makes_it_there(guided):
    before = {name: f"def late_fee(days):\n    return days * 2\n\n\nKIND = '{name}'\n" for name in ("a.py", "b.py")}

    def changed():
        return [name for name, text in guided.files.items() if text != before[name]]

    guided.has(before)
    assert guided.say(ASK, REWRITE, plan=PLAN).ok
    (first,) = changed()
    assert guided.say("no, the other one", REWRITE, sequel="wrong", plan=PLAN).ok
    assert changed() == [name for name in before if name != first]
    assert ASK in guided.model.prompts[-1]


def test_now_add_a_test_is_about_what_was_just_changed(guided):
    guided.has(FEE | {"big.py": FILLER})
    guided.say(ASK, REWRITE, plan=PLAN)
    written = code("def test_late_fee():\n    assert late_fee(2) == 6")
    guided.say("now add a test for it", written, plan="test: add a test for it")
    assert (guided.outcomes, "days * 3" in guided.model.prompts[-1]) == (["checked"], True)
    assert "1 passed" in guided.sh("python -m pytest -q test_till.py")


def test_a_follow_up_changes_the_function_of_the_last_turn(guided):
    guided.has({"big.py": FILLER})
    for ask, value in (("Make helper_7 return its argument unchanged", "x"), ("now ignore the sign", "abs(x)")):
        assert guided.say(ask, code(f"def helper_7(x):\n    return {value}"), plan=f"edit: {ask}").ok
    assert guided.read("big.py") == FILLER.replace("x + 7\n", "abs(x)\n")


def test_without_tools_an_order_is_only_answered(guided):
    guided.has(FEE)
    guided.settings = {"agent.tools": False}
    guided.say(ASK, REWRITE, plan=PLAN)
    assert (guided.files, "agent.tools is off" in guided.notices) == (FEE, True)


def test_every_standing_rule_reaches_the_model_that_edits(guided):
    rules = ["Always use type hints", "Never use recursion", "Don't touch the migrations", "Always keep lines short"]

    async def send(*requests):
        async with guided.hearth.bus(guided.root, **guided.settings) as bus:
            for request in requests:
                await bus.call(request)

    guided.has(FEE)
    guided.settings = {"memory.enabled": True, "memory.extraction": "off"}
    asyncio.run(send(*map(Add, rules)))
    try:
        assert guided.say(ASK, REWRITE, plan=PLAN).ok
    finally:
        asyncio.run(send(Purge()))  # other tests share this home
    assert [rule for rule in rules if rule not in guided.model.prompts[0]] == []


def test_a_request_that_points_back_comes_with_the_question_before_it(guided):
    guided.has(FEE)
    question = "is there a function beside late_fee for the largest of some fees?"
    guided.say(question)
    assert guided.say("ok add it then, call it top_fee()", code("def top_fee():\n    return 1"), kind="define").ok
    assert question in guided.model.prompts[-1]


def test_words_at_the_plan_amend_it(guided):
    guided.has(FEE)
    guided.model.reads(plan=f"{PLAN}\ntest: add a test for it")
    guided.model.says(REWRITE, code("def test_late_fee():\n    assert late_fee(2) == 6"))
    verdicts = iter([Refusal("and add a test for it")])
    assert guided.turn(ASK, plan=True, verdict=lambda: next(verdicts, "once")).ok
    assert [len(event.steps) for event in guided.events if isinstance(event, Planned)] == [1, 2]
    assert "late_fee(2) == 6" in guided.read("test_till.py")


def test_the_instructions_of_a_folder_come_with_a_file_that_search_found_there(guided):
    guided.has({"web/till.py": FEE["till.py"], "web/AGENTS.md": "Fees are whole cents.\n"})
    assert guided.say(ASK, REWRITE, plan=PLAN).ok
    assert "Fees are whole cents." in guided.model.prompts[0]


def test_the_same_for_another_name_keeps_the_first_change(guided):
    checks = "".join(
        f'def read_{key}(text):\n    raise ValueError("{key} is bad")\n\n\n' for key in ("max_age", "min_age")
    )
    guided.has({"ages.py": checks})
    ask = 'change "max_age is bad" to "max_age is no number"'
    assert guided.say(ask, plan=f"edit: {ask}", choice="max_age is no number").ok
    assert guided.say("same for min_age", sequel="wrong", plan=f"edit: {ask}", choice="min_age is no number").ok
    assert guided.read("ages.py") == checks.replace("is bad", "is no number")
