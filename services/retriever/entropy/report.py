"""Runs the four checks, and sums them up."""

import sys
from collections.abc import Callable
from pathlib import Path

from hearth.bus.messages.retriever import EntropyReport
from hearth.services.lib.storage import Database
from hearth.services.retriever.entropy import dead_code, dependencies, env_keys
from hearth.services.retriever.unparsed import unparsed_notice

# Each check's share of the score, and what to do about its findings.
_CHECKS = (
    (0.3, "Remove the unused dependencies, unless another package loads them."),
    (0.3, "Delete the dead exports, or document the ones that are public."),
    (0.3, "Delete the orphan files, or import them where they belong."),
    (0.1, "Remove the stale keys, and revoke any that are credentials."),
)


def measure(index: Database, root: Path, keep_going: Callable[[], bool]) -> EntropyReport:
    notices = [notice] if (notice := unparsed_notice(index)) else []
    imported = dependencies.imported_packages(index)
    declared_only = dependencies.unused(index, root, imported, notices)
    libraries = {name for names in imported.values() for name in names} - _own_and_standard(index)
    results = (
        declared_only,
        dead_code.dead_exports(index, keep_going),
        dead_code.orphan_files(index, keep_going),
        env_keys.stale(index, root, libraries),
    )
    applicable = [
        (share, advice, found, total) for (share, advice), (found, total) in zip(_CHECKS, results, strict=True) if total
    ]
    waste = sum(share * len(found) / total for share, _, found, total in applicable)
    score = 100 * waste / (sum(share for share, *_ in applicable) or 1)
    advice = [advice for _, advice, found, _ in applicable if found]
    unused, dead, orphans, stale = (found for found, _ in results)
    return EntropyReport(max(round(score), int(bool(advice))), unused, dead, orphans, stale, advice, notices)


def _own_and_standard(index: Database) -> set[str]:
    own = index.column("select distinct module from files where module is not null")
    return {module.partition(".")[0].lower() for module in own} | sys.stdlib_module_names
