from tests.services.agent.test_turns import prompts
from tests.support.hearth_home import write_files


def test_a_structural_question_and_its_follow_up_need_no_model(shared, shop):
    first = shared.json("-C", shop, "-p", "What calls add_vat?")
    assert (
        first["answer"]
        == "`shop.tax.add_vat` (shop/tax.py:4) is called by:\n- `shop.basket.Basket.total_price` (shop/basket.py:14)"
    )
    assert (first["stats"]["prompt_tokens"], first["sources"][0]["path"]) == (0, "shop/basket.py")
    assert "No test reaches it" in shared.run("-C", shop, "--resume", "-p", "what depends on it?").stdout
    assert "no callers" in shared.run("-C", shop, "-p", "who calls authenticate()").stdout


def test_a_topic_that_is_also_a_modules_name_is_not_put_to_the_graph(shared, shop):
    result = shared.json("-C", shop, "-p", "Which function implements tax?")
    assert (result["sources"][0]["path"], result["stats"]["prompt_tokens"] > 0) == ("shop/tax.py", True)


def test_a_piped_traceback_brings_in_the_code_that_it_names(shared, shop):
    trace = 'Traceback (most recent call last):\n  File "/srv/shop/tax.py", line 6, in add_vat\nTypeError: bad operand'
    assert shared.json("-C", shop, "-p", "What is wrong?", stdin=trace)["sources"][0]["symbol"] == "shop.tax.add_vat"


def test_where_something_is_tested_falls_back_on_the_graph(shared, shop):
    shared.run("-C", shop, "-p", "where is add_vat defined?")
    assert "no test" in shared.run("-C", shop, "--resume", "-p", "where is it tested?").stdout


def test_a_question_about_a_value_gets_the_line_that_sets_its_constant(shared, shop):
    files = {
        "shop/limits.py": "".join(f"OTHER_{n} = {n}\n" for n in range(20)) + "CAP_X = 17\n",
        "shop/parcel.py": 'def pack(max_parcel_weight=CAP_X):\n    """Pack a parcel up to its maximum weight."""',
    }
    result = shared.json("-C", write_files(shop, files), "-p", "What is the default maximum parcel weight?")
    assert (result["sources"][0]["path"], result["sources"][0]["start"]) == ("shop/limits.py", 21)
    assert "CAP_X = 17" in prompts(shared, result["session"])[0]
