"""The dotted name under which a file's symbols are known."""

from collections.abc import Container

_SOURCE_FOLDERS = ("python", "main", "lib")


def module_name(
    path: str, language: str, packages: Container[str], root_name: str, projects: Container[str] = ()
) -> str:
    """For Python, the import path.

    `packages` holds each folder that has an __init__.py, and `projects` each that has a distribution's manifest. The
    root is "".
    """
    *folders, file = path.split("/")
    names = [*folders, file.rpartition(".")[0] or file]
    if language == "python":
        if names[-1] == "__init__":
            names.pop()
        # The outermost package counts, since the folders inside it need no __init__.py of their own.
        top = next((depth for depth in range(len(folders) + 1) if "/".join(folders[:depth]) in packages), None)
        if top == 0:
            return ".".join([root_name, *names])
        # A distribution's src/ may hold lone modules, and namespace packages, which have no __init__.py.
        for depth in range(len(folders) if top is None else top - 1, 0, -1):
            is_source_root = folders[depth - 1] == "src" and "/".join(folders[: depth - 1]) in projects
            if is_source_root and names[depth] not in _SOURCE_FOLDERS:
                return ".".join(names[depth:])
        if top is not None:
            return ".".join(names[top - 1 :])
    return ".".join(names[1:] if names[0] == "src" and len(names) > 1 else names)
