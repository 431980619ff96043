"""The folders that hold none of a project's own text, whatever its ignore files say."""

from hearth.services.lib.files.credentials import SECRET_FOLDERS

# Made again when needed, so they are not even listed.
CACHES = frozenset("__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .benchmarks".split())
# Histories, installed packages and builds.
SEALED = frozenset(".git .hg .svn .jj node_modules site-packages .tox .nox .gradle .next".split())
_OF_TOOLS = frozenset(".hearth .nuxt .svelte-kit .ipynb_checkpoints .terraform .idea .docker".split())
SKIPPED = CACHES | SEALED | SECRET_FOLDERS | _OF_TOOLS
# A folder that holds one of these is a virtual environment or a tool's cache.
MARKERS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"})


def is_skipped(name: str) -> bool:
    return name in SKIPPED or name.endswith((".egg-info", ".dist-info"))
