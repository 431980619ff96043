"""Methods and attributes that a small model makes up, which no check of names finds."""

import ast
import collections.abc

from hearth.services.agent.tools.syntax import python_tree

_KNOWN_BASES = {"object": object, "dict": dict, "list": list, "set": set, "ABC": object} | {
    name: getattr(collections.abc, name) for name in collections.abc.__all__
}


def unknown_attributes(path: str, text: str) -> set[str]:
    """Each `self.NAME` that nothing gives, in classes whose bases are all in sight."""
    if not path.endswith(".py") or "setattr(" in text or not (tree := python_tree(text)):
        return set()
    nodes = list(ast.walk(tree))
    classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
    given = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
    given |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    given |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    given = given.union(*map(dir, _KNOWN_BASES.values()))

    def in_sight(node: ast.ClassDef, seen: frozenset[str]) -> bool:
        bases = {ast.unparse(base).rpartition(".")[2] for base in node.bases} - _KNOWN_BASES.keys()
        if any(isinstance(one, ast.FunctionDef) and one.name.startswith("__getattr") for one in node.body):
            return False
        return all(name in classes and name not in seen and in_sight(classes[name], seen | {name}) for name in bases)

    return {
        node.attr
        for owner in classes.values()
        if in_sight(owner, frozenset()) and not owner.name.endswith("Mixin")
        for node in ast.walk(owner)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self" and not node.attr.endswith("__")
    } - given
