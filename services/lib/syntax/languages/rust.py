"""Rust. Implementing a trait counts as inheriting from it."""

import re

import tree_sitter_rust
from tree_sitter import Node

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax import grammar as g
from hearth.services.lib.syntax.extractor import MAX_NESTING, Extractor
from hearth.services.lib.syntax.facts import Expr, Use, key
from hearth.services.lib.syntax.languages.rust_imports import locate, submodule
from hearth.services.lib.syntax.nodes import ancestors, child_of_type, part, text

_QUERY = """
(impl_item type: (_) @owner
  body: (declaration_list (function_item name: (_) @name return_type: (_)? @returns) @def.function))
(function_item name: (_) @name return_type: (_)? @returns) @def.function
(function_signature_item name: (_) @name return_type: (_)? @returns) @def.function
[(struct_item name: (_) @name) (union_item name: (_) @name)] @def.struct
(enum_item name: (_) @name) @def.enum
(trait_item name: (_) @name) @def.trait
(source_file (type_item name: (_) @name) @def.type)
(mod_item name: (_) @name body: (_)) @def.namespace
(macro_definition name: (_) @name) @def.macro
(closure_expression) @scope
(impl_item trait: (_) @base type: (_) @owner)
(impl_item trait: (_) body: (declaration_list (function_item) @hook.implements))
(trait_item bounds: (trait_bounds [(type_identifier) (scoped_type_identifier) (generic_type)] @base))
(field_declaration name: (_) @target type: (_) @type)
(parameter pattern: (_) @target type: (_) @type)
(ordered_field_declaration_list) @hook.numbered
(closure_parameters) @hook.closure
[(let_declaration) (let_condition)] @hook.let
(match_arm) @hook.arm
(type_parameter name: (_) bounds: (_)) @hook.bounds
(where_predicate left: (type_identifier)) @hook.bounds
(source_file (type_item type: (_) @hook.alias))
(for_expression pattern: (_) @target value: (_) @each)
(mod_item !body) @hook.mod
(extern_crate_declaration) @hook.extern
(use_declaration argument: (_) @hook.use)
[(struct_expression) (macro_invocation)] @call
(call_expression function: (_) @hook.called)
(token_tree (identifier) @hook.in_macro . (token_tree "("))
(arguments [(identifier) (scoped_identifier)] @read)
"""
# These hand on the value that they are called on, or what it wraps.
_SEE_THROUGH = frozenset(
    """unwrap expect unwrap_or unwrap_or_else unwrap_or_default map_err ok_or ok_or_else clone cloned copied
    as_ref as_mut as_slice borrow borrow_mut lock iter iter_mut into_iter rev peekable""".split()
)
_BOXES = "Box Rc Arc Option Result RefCell Cell Mutex RwLock Cow Pin"


def _call(extractor: Extractor, node: Node) -> Expr:
    callee, given = extractor.expr(part(node, "function")), part(node, "arguments")
    if callee[0] == facts.MEMBER and callee[2] in _SEE_THROUGH:
        return list(callee[1])
    if given and text(part(node, "function")) in ("Box::new", "Rc::new", "Arc::new", "Some", "Ok"):
        boxed = extractor.expr(part(given, 0))
        return [facts.EITHER, boxed]
    return [facts.RESULT, callee]


def _path(extractor: Extractor, node: Node) -> Expr:
    written, outer = text(node), node.parent.type if node.parent else ""
    if written == "Self":
        return facts.OWN_TYPE
    is_step = outer.startswith(("scoped", "use"))
    is_step = is_step or (outer == "token_tree" and node.next_sibling is not None and node.next_sibling.type == "::")
    if written == "self" and not is_step:
        return facts.SELF
    if written == "self" or (written == "super" and extractor.scope_at(node).key and _inline_module(extractor)):
        return [facts.MODULE, "self"]
    if written in ("crate", "super"):
        return [facts.MODULE, written]
    if is_step:
        return [facts.FIRST, [facts.DECLARED, written], [facts.MODULE, f"extern {written}"]]
    return extractor.name_use(node) if node.type == "identifier" else [facts.DECLARED, written]


def _inline_module(extractor: Extractor) -> bool:
    scope = extractor.scope
    while scope.parent and scope.kind != "namespace":
        scope = scope.parent
    return scope.kind == "namespace"


def _use(extractor: Extractor, node: Node, prefix: Expr | None = None, depth: int = 0) -> None:
    def target(path: Node | None) -> Expr:
        if prefix is None or path is None:
            return prefix or extractor.expr(path)
        return facts.dotted([step for step in text(path).split("::") if step != "self"], prefix)

    if node.type in ("use_list", "scoped_use_list") and depth < MAX_NESTING:
        listed = part(node, "list") or node
        extractor.note(part(node, "path"), target(part(node, "path")))
        for child in listed.named_children:
            _use(extractor, child, target(part(node, "path")) if listed is not node else prefix, depth + 1)
        return
    path = part(node, 0) if node.type in ("use_wildcard", "use_as_clause") else node
    value = target(path)
    extractor.note(path, value)
    if node.type == "use_wildcard":
        extractor.facts[key(extractor.scope.key, facts.EVERYTHING_FROM)].append(value)
    elif value[0] == facts.MEMBER or node.type == "use_as_clause":
        name = text(part(node, "alias")) or value[2]
        extractor.bind(name, value)
        declaration = next(above for above in ancestors(node) if above.type == "use_declaration")
        if extractor.scope is extractor.top and not child_of_type(declaration, "visibility_modifier"):
            extractor.facts[key("", facts.NOT_PUBLIC)].append(name)
    extractor.refer(Use.IMPORT, value, node)


def _take_apart(extractor: Extractor, pattern: Node | None, value: Expr, statement: Node | None) -> None:
    """An Option or a Result counts as what it wraps, so `Some(x)` is the value itself."""
    if pattern is not None and pattern.type == "tuple_struct_pattern" and text(part(pattern, "type")) in ("Some", "Ok"):
        pattern = part(pattern, -1)
    if pattern is not None and not text(pattern)[:1].isupper():
        extractor.assign(pattern, value, statement)
    elif pattern is not None and pattern.type.endswith("pattern"):  # another variant, or a struct
        extractor.assign(pattern, facts.UNKNOWN, statement)


def _let(extractor: Extractor, node: Node) -> None:
    value, declared = extractor.expr(part(node, "value")), part(node, "type")
    value = value if declared is None else [facts.FIRST, extractor.type(declared), value]
    _take_apart(extractor, part(node, "pattern"), value, node)


def _arm(extractor: Extractor, node: Node) -> None:
    match, pattern = node.parent.parent if node.parent else None, part(node, "pattern")
    if match is not None and pattern is not None:
        _take_apart(extractor, part(pattern, 0), extractor.expr(part(match, "value")), pattern)


def _closure(extractor: Extractor, node: Node) -> None:
    given = node.parent.parent if node.parent else None
    call = given.parent if given is not None and given.type == "arguments" else None
    value = g.callback_argument(extractor.expr(part(call, "function") if call else None))
    for parameter in node.named_children:
        if parameter.type != "parameter":  # which has a type
            extractor.assign(parameter, value)
        value = facts.UNKNOWN


def _implements(extractor: Extractor, node: Node) -> None:
    block = node.parent.parent if node.parent else None
    extractor.facts[key(extractor.scope.key, facts.IMPLEMENTS)].append(extractor.expr(part(block or node, "trait")))


def _numbered(extractor: Extractor, node: Node) -> None:
    if extractor.scope.kind == "struct":
        for number, field in enumerate(node.children_by_field_name("type")):
            extractor.bind(str(number), extractor.type(field))


def _bounds(extractor: Extractor, node: Node) -> None:
    """Those of an `impl` hold in each of its functions, and for the fields of its type."""
    item, bounds = node.parent.parent if node.parent else None, part(node, "bounds")
    scopes = [extractor.scope.key]
    if item is not None and item.type == "impl_item" and (body := part(item, "body")):
        scopes = [found[1] for child in body.named_children if (found := extractor.definition_of(child))]
        owner = facts.last_name(extractor.expr(part(item, "type")))
        scopes += [owner] if key(owner, facts.ABOUT) in extractor.facts else []
    for bound in bounds.named_children if bounds else ():
        for scope in scopes if bound.type.endswith(("type_identifier", "generic_type")) else ():
            extractor.constrain(text(part(node, 0)), bound, scope)


def _mod(extractor: Extractor, node: Node) -> None:
    name, above = text(part(node, "name")), node.prev_named_sibling
    module = [facts.MODULE, f"mod {name}"]
    while above is not None and above.type == "attribute_item":
        if moved := re.match(r'#\[path\s*=\s*"([^"]+)"', text(above)):
            module = [facts.MODULE, f"path {moved[1]}"]
        above = above.prev_named_sibling
    extractor.bind(name, module)
    extractor.note(part(node, "name"), facts.LABEL)
    extractor.refer(Use.IMPORT, module, node)


def _extern_crate(extractor: Extractor, node: Node) -> None:
    name = text(part(node, "name"))
    extractor.bind(text(part(node, "alias")) or name, [facts.MODULE, "self" if name == "self" else f"extern {name}"])


def _in_macro(extractor: Extractor, node: Node) -> None:
    """A macro's arguments are only tokens, but `a::b(` and `a.b(` in them are all but sure to be calls."""
    extractor.refer(Use.CALL, extractor.path_ending_in(node), node)


RUST = g.Grammar(
    tree_sitter_rust.language,
    _QUERY,
    expressions={
        **g.all_as(_path, "identifier type_identifier self super crate"),
        **g.all_as(g.member("path", "name"), "scoped_identifier scoped_type_identifier"),
        "field_expression": g.member("value", "field"),
        "call_expression": _call,
        "macro_invocation": g.wrapped(facts.RESULT, "macro"),
        "struct_expression": g.wrapped(facts.NEW, "name"),
        "index_expression": g.wrapped(facts.ELEMENT),
        "reference_expression": g.inner("value"),
        "generic_function": g.inner("function"),
        **g.all_as(g.inner("type"), "generic_type reference_type"),
        **g.all_as(g.inner(), "parenthesized_expression try_expression await_expression unary_expression"),
        **g.all_as(g.always(facts.FOREIGN), "string_literal integer_literal"),
    },
    types={
        **g.all_as(g.inner_type("type"), "reference_type pointer_type"),
        **g.all_as(g.inner_type("trait"), "dynamic_type abstract_type"),
        "generic_type": g.generic(
            "type", "type_arguments", boxes=_BOXES, collections="Vec VecDeque HashMap BTreeMap HashSet"
        ),
        "bounded_type": g.inner_type(),
        "array_type": g.many_of_type("element"),
        "primitive_type": g.always(facts.FOREIGN),
    },
    hooks={
        "called": g.called,
        "let": _let,
        "implements": _implements,
        "arm": _arm,
        "closure": _closure,
        "numbered": _numbered,
        "bounds": _bounds,
        "alias": g.alias,
        "use": _use,
        "mod": _mod,
        "extern": _extern_crate,
        "in_macro": _in_macro,
    },
    declares_in_order=True,
    locate=locate,
    submodule=submodule,
)
