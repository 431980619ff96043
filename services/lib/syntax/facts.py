"""What a file says about its names, in one form for every language. The indexer's resolver evaluates it.

A fact is a list of expressions under a scope and a name. The file's own scope is "". An expression is a list that
starts with one of the tags below. Nothing here holds a line number, so comparing a file's facts before and after an
edit tells exactly what other files could notice.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

Expr = list[Any]
Facts = dict[str, list[Any]]

NAME = "name"  # [NAME, name], or [NAME, name, scope, which of its bindings there can reach the use]
GLOBAL = "global"  # [GLOBAL, name]: a name that no scope around its use binds
DECLARED = "declared"  # [DECLARED, name]: the same, passing over local variables; for types
MEMBER = "member"  # [MEMBER, expr, name]
RESULT = "result"  # [RESULT, expr]: what calling it gives; [RESULT, expr, n] for a later one of several results
INSTANCE = "instance"  # [INSTANCE, expr]: a value of that type
NEW = "new"  # [NEW, expr]: a value of exactly that type, just made
DEFINITION = "definition"  # [DEFINITION, scope]
OBJECT = "object"  # [OBJECT, scope]: an object literal, whose members are facts under that scope
MODULE = "module"  # [MODULE, the import as written]
WITHIN = "within"  # [WITHIN, scope, expr]: evaluated in another scope of the file
EITHER = "either"  # [EITHER, expr, ...]: all of them
FIRST = "first"  # [FIRST, expr, ...]: the first that leads to anything in the workspace
BOUND = "bound"  # [BOUND, expr]: the value of a type parameter, which is known only to be of that type
MANY = "many"  # [MANY, expr]: a collection of such
ELEMENT = "element"  # [ELEMENT, expr]: one out of a collection
SELF: Expr = ["self"]
OWN_TYPE: Expr = ["own type"]
SUPER: Expr = ["super"]
FOREIGN: Expr = ["foreign"]  # surely not from the workspace, like a string
UNKNOWN: Expr = ["unknown"]
LABEL: Expr = ["label"]  # a word that refers to no definition, like a step of a module's path
NOTHING: Expr = [EITHER]

# Names that no program can use.
ABOUT = "<about>"  # [kind, the enclosing scope, flags]
LANGUAGE = "<language>"  # [its name], under the file
LINK = "<link>"  # [the folder that this path is a symbolic link to]
ARITY = "<arity>"  # [how many parameters], where functions are overloaded
OWNER = "<owner>"  # the type of a method that is written outside it
IMPLEMENTS = "<implements>"  # the trait that a Rust method is written for
EXTENDS = "<extends>"  # the type that an extension function is called on
SPREAD = "<spread>"  # under an object literal or a type alias: values whose members it has too
METHODS = "<methods>"  # plain strings: what a type must have to satisfy this interface without saying so
PACKAGE = "<package>"  # plain strings: the packages or namespaces that the file declares
UNNAMED_IMPORTS = "<unnamed>"  # modules that are known by the name which they declare
BASES = "<bases>"
RETURNS = "<returns>"
EVERYTHING_FROM = "<star>"  # modules whose names are all visible here
PUBLIC = "<public>"  # plain strings: the names that a star import of this file gives
NOT_PUBLIC = "<not public>"  # plain strings: what a Rust module imports only for itself and its children
EXPORTS = "<exports>"  # a scope: names that only importers see
FIELD = "."  # before a name, under a class: a value that its instances are given

IN_PACKAGE = "*"  # starts the path of a module that is a declared package, and no one folder

PROPERTY = "property"  # a flag: reading it calls it
PRIVATE = "private"  # a flag: other files cannot link to it
PARTIAL = "partial"  # a flag: other definitions of that name are parts of the same type


class Use(IntEnum):
    CALL = 0
    READ = 1
    INHERIT = 2  # its expression is [subclass, base]
    IMPORT = 3
    IMPLICIT_CALL = 4  # made by the language, as on entering a `with`; never matched by name alone


# The use, the scope to evaluate in, the symbol that it belongs to, the expression, the line, the argument count.
Reference = tuple[Use, str, str, Expr, int, int]


def key(scope: str, name: str) -> str:
    return f"{scope} {name}"


def dotted(steps: Sequence[str], start: Expr | None = None) -> Expr:
    """`a.b.c`, where `a` is a declared name or else a member of `start`."""
    expr: Expr = start or [DECLARED, steps[0]]
    for step in steps if start else steps[1:]:
        expr = [MEMBER, expr, step]
    return expr


def last_name(expr: Expr) -> str:
    """The `c` of `a.b.c`. Empty if the expression ends in no name."""
    name: str = expr[2] if expr[0] == MEMBER else expr[1] if expr[0] in (NAME, GLOBAL, DECLARED) else ""
    return name
