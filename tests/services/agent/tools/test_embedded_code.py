"""Code among markup, and code that has no parser."""

COMPONENT = """<template>
  <p>{{ total() }} Überweisung</p>
</template>
<script>
function total() {
  return 1
}
</script>
<script setup>function tiny() {}</script>
"""


def test_a_component_is_edited_in_place_and_its_markup_is_searched(workspace):
    workspace.write({"Cart.vue": COMPONENT})
    assert "Cart.vue:1" in workspace.ok("search", query="Überweisung")
    workspace.ok("replace_symbol", path="Cart.vue", symbol="total", code="function total() {\n  return 2\n}")
    assert "break the syntax" in workspace.refused("edit_file", path="Cart.vue", old="return 2", new="return (")
    assert "with a tag" in workspace.refused(
        "replace_symbol", path="Cart.vue", symbol="tiny", code="function tiny() {}"
    )
    workspace.ok("edit_file", path="Cart.vue", old="<p>", new="<p>It's (so) ")
    assert workspace.read("Cart.vue") == COMPONENT.replace("return 1", "return 2").replace("<p>", "<p>It's (so) ")


def test_a_language_without_a_grammar_is_named_as_not_parsed(workspace):
    workspace.write({"a.scala": "object Basket\n", "b.scala": "object Tax\n", "c.f90": "program sums\n"})
    assert "Not parsed" in (drawn := workspace.ok("repository_map"))
    assert "Scala (a.scala and 1 more), Fortran (c.f90)" in drawn
    assert "Scala" in workspace.refused("rename_symbol", symbol="Basket", new_name="Cart")
