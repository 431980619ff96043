"""Requests that come with a reason, an aim or a question before what they ask for."""

from tests.support.scripted_model import code

SHAPES = "class Shape:\n    def __init__(self):\n        self.sides = []\n\n\nclass Square(Shape):\n    size = 1\n"
COUNT = "def count(self):\n    return len(self.sides)"


def test_a_number_in_the_reason_is_not_a_new_value(guided):
    guided.has({"app.py": "LOADER = 7\n\n\ndef greeting():\n    return 'hi'\n"})
    ask = "Build 9 of the LOADER is out. greeting() should return its result in upper case"
    guided.say(ask, code("def greeting():\n    return 'HI'"), kind="change", choice="9")
    assert guided.read("app.py") == "LOADER = 7\n\n\ndef greeting():\n    return 'HI'\n"


def test_an_aim_is_no_step_of_its_own(guided):
    guided.has({"shapes.py": SHAPES})
    plan = "define: nicer reports\ndefine: a count() method to Shape"
    done = guided.say("I want nicer reports. Add a count() method to Shape", code(COUNT), plan=plan, addition="method")
    assert (done.ok, len(done.parts), guided.read("shapes.py").count("def count")) == (True, 1, 1)


def test_a_member_that_its_type_lacks_is_added_though_the_word_occurs(guided):
    guided.has({"shapes.py": f"# We count sides.\n{SHAPES}"})
    assert guided.say("add Shape.count", code(COUNT), kind={"change": 0.5, "define": 0.5}, addition="method").ok
    assert "        self.sides = []\n\n    def count(self):" in guided.read("shapes.py")


def test_a_new_function_goes_in_the_package_that_stands_before_its_name(guided):
    guided.has({"shop/__init__.py": "NAME = 'shop'\n", "shop/cart.py": "def total(cart):\n    return sum(cart)\n"})
    ask = "I need shop.is_empty(cart)"
    assert guided.say(ask, code("def is_empty(cart):\n    return not cart"), plan=f"define: {ask}").ok
    assert "def is_empty" in guided.read("shop/__init__.py")


def test_a_test_is_written_though_the_plan_has_no_usable_step(guided):
    guided.has({"maths.py": "def double(n):\n    return 2 * n\n"})
    replies = code("def triple(n):\n    return 3 * n"), code("def test_triple():\n    assert triple(2) == 6")
    assert guided.say("add triple(n) to maths.py. Write a test too", *replies, plan="create a").ok
    assert (guided.outcomes, "triple(2) == 6" in guided.read("test_maths.py")) == (["checked", "checked"], True)


def test_a_step_that_goes_on_about_the_tests_changes_no_source(guided):
    source = "def double(n):\n    return 2 * n\n"
    tests = "from maths import double\n\n\ndef test_one():\n    assert double(1) == 2\n"
    guided.has({"maths.py": source, "test_maths.py": tests})
    reply = code("def test_zero():\n    assert double(0) == 0")
    ask = "We never test double with nothing. Add a case for zero"
    assert guided.say(ask, reply, plan="edit: add a case for zero").ok
    assert (guided.read("maths.py"), "double(0) == 0" in guided.read("test_maths.py")) == (source, True)


def test_the_uses_of_a_library_s_name_give_way_to_another(guided):
    guided.has({"a.py": "def check(case):\n    case.assertEquals(1, 1)\n    case.assertEquals(2, 2)\n"})
    ask = "Release 12 drops assertEquals. Move to assertEqual"
    assert guided.say(ask, kind="rename", plan="edit: move to assertEqual").ok
    assert guided.read("a.py").count("case.assertEqual(") == 2


def test_a_misspelt_name_is_mended_and_stays_private(guided):
    guided.has({"a.py": "def _recieve_rows():\n    return []\n\n\nROWS = _recieve_rows()\n"})
    plan = "rename _recieve_rows _recieve_rows"
    assert guided.say("lol _recieve_rows is misspelt", plan=plan, new_name="receive_rows").ok
    assert guided.read("a.py").count("_receive_rows()") == 2


def test_a_keyword_is_put_before_a_definition(guided):
    guided.has({"a.mjs": "function shorten(text) {\n  return text.slice(0, 3);\n}\n"})
    assert guided.say("shorten should be exported", plan="edit: shorten should be exported", choice="export").ok
    assert guided.read("a.mjs").startswith("export function shorten(text) {\n")


def test_a_new_attribute_that_nothing_reads_is_no_change(guided):
    source = "class Bar:\n    def finish(self):\n        self.is_done = True\n"
    guided.has({"bar.py": source})
    reply = code("def finish(self):\n    self.is_done = True\n    self.rings = True")
    ask = "Bar.finish should ring the bell"
    done = guided.say(ask, reply, plan=f"edit: {ask}")
    assert (done.ok, "nothing reads" in done.answer, guided.read("bar.py")) == (False, True, source)


def test_a_sentence_in_place_of_a_command_is_not_run(guided):
    guided.has({"a.txt": "1\n"})
    done = guided.say("pack the notes", plan="run: pack the notes", command="You need `touch made` first.")
    assert (done.ok, done.tool_calls, list(guided.files)) == (False, [], ["a.txt"])
