from hearth.services.agent.context.words import sentences_in
from hearth.services.agent.edit.slips import without_slips
from hearth.services.agent.edit.statements import up_to_the_first_change, with_the_rest

OLD = """def home(name):
    root = find()
    if root:
        return f"{root}/{name}"
    log(name)
    return name
"""
GUARD = "    if not name:\n        raise ValueError\n"
GUARDED = OLD.replace("    root =", f"{GUARD}    root =")


def test_a_miscopied_line_and_a_lost_one_are_put_back():
    new = GUARDED.replace('f"', '"').replace("    log(name)\n", "")
    assert without_slips(OLD, new, "raise ValueError for an empty name") == GUARDED


def test_a_change_that_uses_what_another_brought_in_is_kept():
    new = OLD.replace("root = find()", "root, cached = find(cache=True)").replace("log(name)", "log(cached)")
    assert without_slips(OLD, new, "use the cache") == new


def test_nothing_is_put_back_if_no_change_has_a_word_of_the_request():
    new = OLD.replace("if root", "if root and name")
    assert without_slips(OLD, new, "handle blanks") == new


def test_a_rewrite_that_ends_on_a_comment_keeps_the_rest():
    assert with_the_rest(OLD, f"def home(name):\n{GUARD}    # as before\n") == GUARDED
    old = "function f(a) {\n\tif (a) {\n\t\treturn 1;\n\t}\n\tif (!a) {\n\t\treturn 0;\n\t}\n}\n"
    new = "function f(a) {\n  if (!a) {\n    return 2;\n  }\n  // and so on\n}\n"
    assert with_the_rest(old, new) == old.replace("0", "2")


def test_a_rewrite_is_cut_where_it_goes_back_to_copying():
    assert up_to_the_first_change(OLD, GUARDED.replace("log(", "print("), 1) == GUARDED


def test_a_quote_does_not_end_a_sentence():
    assert sentences_in('End it with "? " please. Thanks') == ['End it with "? " please.', "Thanks"]
