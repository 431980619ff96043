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
