import json

import pytest

from tests.support.anthropic_api import says
from tests.support.projects import SHOP
from tests.support.workspace import SECRET, Workspace


@pytest.fixture
def workspace(shared, tmp_path):
    workspace = Workspace(shared, tmp_path)
    workspace.write(SHOP | {".env": "MODE=test\n"})
    workspace.commit_all()
    workspace.write({"shop/tax.py": SHOP["shop/tax.py"].replace("1 +", "1 -"), ".env": f"MODE={SECRET}\n"})
    return workspace


def test_findings_have_a_real_line_and_the_callers(workspace, claude):
    claude.script = [says("6: The tax is taken off.\n900: A line that is not there.")]
    shown = workspace.command("review").stdout
    assert shown == "shop/tax.py:6: The tax is taken off.\n    called from shop/basket.py:14\n"
    prompt = json.dumps(claude.requests)
    assert "Called by shop.basket.Basket.total_price" in prompt
    assert SECRET not in prompt


def test_a_piped_diff_longer_than_the_context_is_read_in_pieces_by_a_real_model(workspace):
    workspace.git("checkout", "shop/tax.py")
    workspace.write({"table.py": "".join(f"V{n} = {n * 7919}\n" for n in range(60))})
    workspace.git("add", "table.py")
    workspace.env["HEARTH_INFERENCE_CONTEXT"] = "768"
    done = json.loads(workspace.command("review", "-", "--json", stdin=workspace.git("diff", "HEAD")).stdout)
    assert (done["model"], done["files"], done["pieces"] > 1) == ("smollm2-135m", 1, True)
    assert all(finding["path"] == "table.py" and 1 <= finding["line"] <= 60 for finding in done["findings"])


def test_nothing_to_review_and_wrong_input(workspace):
    assert "no changes" in workspace.command("review", "HEAD..HEAD").stderr
    assert "no diff for 'nowhere'" in workspace.command("review", "nowhere", status=1).stderr
    assert "not a diff" in workspace.command("review", "-", stdin="hello", status=2).stderr
