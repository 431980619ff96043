"""What reaches the screen, through a terminal emulator and with no process."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.bus.messages.agent import Planned, ToolFinished, ToolStarted
from hearth.bus.messages.inference import Notice, Reading, Text, Thinking
from hearth.bus.messages.tools import Receipt, ToolOutput
from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.terminal.drawing import drawn
from hearth.services.gateway.fronts.terminal.live_turn import LiveTurn
from hearth.services.gateway.fronts.terminal.markdown import MarkdownStream, rendered
from hearth.services.gateway.fronts.terminal.screen import Screen
from hearth.services.gateway.render import blocks, diffs
from tests.support.terminal import Emulator

HOSTILE = "a\x1b]0;title\x07b\x1b[2J\x9b1m\u202e[red]c[/red] &#27;"
DIFF = "--- a/a.sql\n+++ b/a.sql\n@@ -7,3 +7,3 @@\n select 1;\n--- a/comment\n+++ b/other\n select 2;\n"


def screen_of(columns=80, lines=24):
    screen = Screen(str, lambda _: "status")
    screen.console.size = (columns, lines)
    return screen


def plain(markdown, columns=80):
    return "\n".join(line.plain for line in rendered(markdown, screen_of(columns)))


@pytest.fixture
def seen(monkeypatch):
    emulator = Emulator()
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(terminal, "write", lambda text: emulator.feed(text.replace("\n", "\r\n")))
    return emulator


@pytest.mark.parametrize(
    "text",
    [
        "Use List<String> or <div> in pkg/__init__.py, and _private_ names.",
        "2*x*y is a product, and so is a * b * c.\nThis is the next line.",
        "[ref]: not a link\nx &lt; y &#27;",
        "| a | b |\n|---|---|\n| int | None | str |",
        "> " * 60 + "deep",
    ],
)
def test_markdown_drops_nothing_that_programmers_write(text):
    assert plain(text, 200) == text


def test_markdown_has_headings_lists_quotes_links_and_tables():
    source = (
        "# Title\nSee [it](http://x.test), **now**.\n\n9. one\n10. two\n    - in\n\n> said\n\n|k|n|\n|-|-:|\n|a|100|"
    )
    assert plain(source).split("\n") == [
        *("Title", "See it (http://x.test), now.", "", "9. one", "10. two", "    • in", "", "│ said", ""),
        *("k    n", "──────", "a  100"),
    ]


def test_a_wide_table_folds_its_cells_and_cuts_none():
    table = plain(f"| name | path |\n|---|---|\n| one | {'x' * 150} |", 40)
    assert (table.count("x"), max(map(len, table.split("\n"))) < 40) == (150, True)


_LINES = st.sampled_from(
    ";;plain words;# head;- item;  - nested;1. first;   more;> quote;```py;```;~~~;    indented;x = ''';| a | b |;"
    "|---|---|;---;**bold;end**;``;-;\tcafé 漢字".split(";")
)


@given(st.lists(_LINES, max_size=14).map("\n".join), st.integers(1, 9))
def test_a_streamed_reply_ends_up_as_the_whole_one_would(text, size):
    screen = screen_of()
    stream, kept = MarkdownStream(screen), []
    for at in range(0, len(text), size):
        stream.add(text[at : at + size])
        kept += stream.advance()[0]
    assert [line.plain for line in kept + stream.finish()] == [line.plain for line in rendered(text, screen)]


def test_a_reply_taller_than_the_screen_reaches_the_scrollback_once(seen):
    code = [f"value_{number} = '{number}'" for number in range(40)]
    rows = [f"| row_{number} | x |" for number in range(25)]
    screen = screen_of()
    turn = LiveTurn(screen, yes=False)
    for line in ["```python", *code, "```", "| a | b |", "|---|---|", *rows]:
        turn.take(Text(line + "\n"))
        screen.frame()
        if line == code[-1]:
            assert (code[0] in seen.scrollback, seen.look_of("'39'").fg != "default") == (True, True)
    turn.close()
    screen.rest()
    lines = seen.text.split("\n")
    assert [line for line in lines if line.startswith("value")] == code
    assert [line.split()[0] for line in lines if line.startswith("row")] == [row.split()[1] for row in rows]
    assert "Esc stops" not in seen.text


def receipt(tool, error="", **more):
    result = "failure" if error else "success"
    return Receipt("1", tool, "DO", not error, result, "", error, "", "", [], None, None, [], 0.0, **more)


def test_a_turn_shows_progress_and_thinking_while_they_last_and_a_line_per_tool(seen):
    screen = screen_of()
    turn = LiveTurn(screen, yes=False)
    for event, passing in (
        (Reading(300, 600), "██████░░░░░░ 300 of 600 tokens"),
        (Thinking("Let me see."), "Let me see."),
        (Planned(["edit a.sql", "run the tests"]), "Plan"),
        (ToolStarted("edit_file", "DO", "a.sql"), "edit_file a.sql ·"),
    ):
        turn.take(event)
        screen.frame()
        assert passing in seen.shown
    turn.take(ToolFinished("a.sql", receipt("edit_file", diff=DIFF, asked=True)))
    turn.take(ToolFinished("pytest\n" + "-q " * 50, receipt("shell", error="The command exited with status 1.")))
    turn.close()
    screen.rest()
    thought, *plan, edited, failed = seen.text.split("\n")
    assert (thought.startswith("Thought for "), plan) == (True, ["Plan", "  1. edit a.sql", "  2. run the tests"])
    assert (edited, seen.look_of("✗").fg) == ("✓ edit_file a.sql  +1 -1", "red")
    assert (failed.startswith("✗ shell pytest -q"), failed.endswith("…  The command exited with status 1.")) == (1, 1)


def test_a_long_diff_that_was_not_asked_about_is_cut_and_output_is_harmless(seen):
    turn = LiveTurn(screen_of(), yes=True)
    added = "--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1,100 @@\n" + "+a\n" * 100
    turn.take(ToolFinished("a.txt", receipt("write_file", diff=added, asked=True)))
    turn.take(ToolOutput(HOSTILE))
    turn.close()
    assert seen.text.endswith("  59 +a\n   ⋮ 41 more lines\n" + r"  │ ab\x9b1m\u202e[red]c[/red] &#27;")


def test_escapes_and_markup_are_shown_wherever_they_come_from(seen):
    screen = screen_of(lines=60)
    seen.resize(60, 80)
    turn = LiveTurn(screen, yes=False)
    events = [Notice(HOSTILE), Planned([HOSTILE]), ToolFinished(HOSTILE, receipt("shell"))]
    for event in [*events, Thinking(HOSTILE), Text(f"{HOSTILE}\n```sh\n{HOSTILE}\n```")]:
        turn.take(event)
        screen.frame()
    turn.close()
    kinds = (blocks.Note, blocks.Line, blocks.Heading, blocks.Markdown, blocks.Code, blocks.Diff)
    for block in [*(kind(HOSTILE) for kind in kinds), blocks.Table([[HOSTILE]]), blocks.Table([["x"]], [HOSTILE])]:
        screen.keep(drawn(block, screen))
    assert (seen.text.count(r"a\x1b]0;title\x07b\x1b[2J\x9b1m\u202e[red]c[/red] &#27;"), seen.title) == (13, "")


def test_a_diff_has_line_numbers_and_no_line_can_pass_for_a_file_name():
    assert [(row.margin.strip(), row.text, row.style) for row in diffs.rows(DIFF)] == [
        ("", "a.sql", "bold"),
        ("7", " select 1;", ""),
        ("8", "--- a/comment", "red"),
        ("8", "+++ b/other", "green"),
        ("9", " select 2;", ""),
    ]
