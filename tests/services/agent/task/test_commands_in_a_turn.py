"""What a native model's commands can do within a conversation."""

from hearth.bus.messages.agent import ToolFinished
from hearth.bus.messages.tools import ToolOutput
from tests.support.scripted_model import call


def receipts(project):
    return [event.receipt for event in project.events if isinstance(event, ToolFinished)]


def test_a_job_outlives_its_turn_and_the_next_turn_can_stop_it(native):
    native.model.says(call("shell", command="echo up; sleep 300", background=True), "It runs.")
    session = native.turn("Start the server").session
    assert ToolOutput("up\n") in native.events
    native.model.says(call("job_stop", job=1), "Stopped.")
    assert native.turn("Now stop it", session=session).ok
    assert receipts(native)[0].output.endswith("[Job 1 was stopped.]")
    assert "job_stop" in [tool["function"]["name"] for tool in native.model.requests[-2]["tools"]]
    assert [question.title for question in native.asked] == ["Run this in the background?"]


def test_a_command_gets_the_timeout_that_it_asked_for_whatever_the_turn_has_left(native):
    native.model.says(call("shell", command="sleep 0.6; echo done", timeout=60), "It is done.")
    native.turn("Run the slow thing", settings={"agent.tool_seconds": 0.2})
    assert receipts(native)[0].output == "done\n"
