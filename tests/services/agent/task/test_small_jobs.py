"""Reviews, commit messages and one-liners, through the real agent."""

import json

import pytest

from tests.support.workspace import SECRET

TAX = "def gross(net, rate):\n    return net * (1 + rate)\n" + "\n" * 9 + "def label():\n    return 'VAT'\n"
SHOP = {
    "tax.py": TAX,
    "cart.py": "from tax import gross, label\n\n\ndef total(net):\n    return gross(net, 0.5)\n",
    "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total(2) == 3\n",
    ".env": "MODE=test\n",
}
FLIPPED = TAX.replace("1 +", "1 -")


def run(project, *words, **options):
    return project.hearth.run("-C", project.root, *words, **options)


def review(project, *words, **options):
    done = json.loads(run(project, "review", "--json", *words, **options).stdout)
    return [(one["path"], one["line"], one["check"]) for one in done["findings"]], done


@pytest.fixture
def shop(guided):
    guided.has(SHOP, git=True)
    return guided


def test_a_capable_model_reads_new_files_and_what_is_unread_is_named(native):
    native.has(SHOP, git=True)
    native.has({"tax.py": TAX.replace("1 + rate", "2 + rate"), ".env": f"MODE={SECRET}\n"})
    native.has(
        {"logo.bin": b"\0\1\2" * 9, "pay é.py": "def charge(text):\r\n    return eval(text)\r\n".encode("utf-16")}
    )
    native.model.says("2: The net is doubled.\n900: A line that is not there.", "OK")
    done = run(native, "review")
    assert done.stdout == "tax.py:2: The net is doubled.\n    called from cart.py:5\n"
    assert "Not read: .env (credentials)\nNot read: logo.bin (binary)" in done.stderr
    assert "was not run" in done.stderr
    assert "--yes" in done.stderr
    assert "eval(text)" in native.model.seen
    assert SECRET not in native.model.seen


def test_the_hunk_that_fails_a_test_is_found_and_the_workspace_is_left_alone(shop):
    shop.has({"tax.py": f"RATE = 1\n{TAX}".replace("'VAT'", "'Tax'\n\n\ngross = max")})
    before = shop.files
    found, done = review(shop, "--yes", "--no-model")
    assert (found, shop.files) == ([("tax.py", 14, "test")], before)
    assert "test_cart.py::test_total passes without this change" in done["findings"][0]["text"]


def test_a_flipped_sign_is_doubted_unless_a_test_shows_that_it_is_the_fix(guided):
    guided.has(SHOP | {"tax.py": FLIPPED}, git=True)
    guided.has({"tax.py": TAX})
    assert review(guided, "--no-tests", "--no-model")[0] == [("tax.py", 2, "edit")]
    patch = guided.sh("git diff; git checkout -q tax.py") + "\n" * 4
    found, done = review(guided, "-", "--yes", "--no-model", stdin=patch)
    assert (found, "Without the change, test_cart.py::test_total fails" in done["tests"]) == ([], True)


def test_callers_that_no_longer_fit_are_found_in_files_that_did_not_change(shop):
    shop.has({"tax.py": "def gross(net, rate, country):\n    return net * (1 + rate) * len(country)\n"})
    found, done = review(shop, "--no-tests", "--no-model")
    assert found == [("cart.py", 5, "caller"), ("cart.py", 1, "caller")]
    assert "does not pass `country`" in done["findings"][0]["text"]


def test_undoing_a_recent_commit_is_doubted_and_only_the_staged_side_counts(shop):
    shop.sh("sed -i.bak s/VAT/GST/ tax.py; git commit -qam 'Say GST'; mv tax.py.bak tax.py; git add tax.py")
    shop.has({"new.py": "missing()\n"})
    found, done = review(shop, "--staged", "--no-tests", "--no-model")
    assert (found, "Say GST" in done["findings"][0]["text"]) == ([("tax.py", 13, "revert")], True)


def test_a_piped_diff_longer_than_the_context_is_read_in_pieces_by_a_real_model(shop):
    shop.has({"table.py": "".join(f"V{n} = {n * 7919}\n" for n in range(60))})
    diff = shop.sh("git add table.py; git diff HEAD")
    env = {"HEARTH_INFERENCE_CONTEXT": "768"}
    found, done = review(shop, "-", "--no-tests", "-m", "smollm2-135m", stdin=diff, env=env)
    assert (done["model"], done["files"], done["pieces"] > 1) == ("smollm2-135m", 1, True)
    assert all(path == "table.py" and 1 <= line <= 60 for path, line, _ in found)


def test_nothing_to_do_and_wrong_input(shop):
    assert "no changes" in run(shop, "review", "HEAD..HEAD").stderr
    assert "no diff for 'nowhere'" in run(shop, "review", "nowhere", status=1).stderr
    assert "not a diff" in run(shop, "review", "-", stdin="hello", status=2).stderr
    assert "Nothing is staged" in run(shop, "commit", status=1).stderr


def test_a_commit_has_a_message_from_the_staged_diff_in_the_logs_style(shop):
    shop.sh('for n in a b c; do git commit -q --allow-empty -m "shop: added $n"; done; echo >> tax.py')
    shop.sh(
        "git commit -qam 'tax: fixed the end'; sed -i.bak s/VAT/GST/ tax.py; git add tax.py; echo LATER=1 >> tax.py"
    )
    shop.model.reads(subject="Change VAT to GST in label for Australian customers")
    wanted = "tax: changed VAT to GST in label"
    refused = run(shop, "commit", status=1)
    assert (refused.stdout, "--yes" in refused.stderr) == (f"{wanted}\n", True)
    run(shop, "commit", "--yes")
    assert (shop.sh("git log -1 --format=%B"), shop.sh("git diff --name-only")) == (wanted, "tax.py")
    assert "LATER" not in shop.model.seen


def test_a_capable_model_that_names_what_is_not_there_is_asked_again(native):
    native.has(SHOP, git=True)
    native.has({"tax.py": FLIPPED, ".env": f"MODE={SECRET}\n"})
    native.sh("git add -u")
    native.model.says("Fix compute_total (#12)", "Take the tax off in gross\n\nPrices now include it.")
    done = run(native, "commit", "--print")
    assert (done.stdout, ".env is staged" in done.stderr) == (
        "Take the tax off in gross\n\nPrices now include it.\n",
        True,
    )
    assert "compute_total is not in the change" in native.model.prompts[1]
    assert SECRET not in native.model.seen
    assert native.sh("git log --format=%s") == "Start"


def test_a_commit_asked_for_in_words_has_such_a_message(shop):
    shop.has({"tax.py": TAX.replace("VAT", "GST")})
    assert shop.say("commit my changes", plan="commit", subject="Change VAT to GST").ok
    assert shop.sh("git log -1 --format=%s") == "Change VAT to GST in label"


def test_a_command_that_does_not_parse_is_never_put_to_the_user(shop):
    assert shop.say("run the formatter", kind="run", command=["touch 'a", "touch b"]).ok
    assert shop.asked[0].detail == "touch b"
