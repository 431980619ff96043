"""Memory's part in `hearth doctor` and `hearth repair`."""

from pathlib import Path

from hearth.services.lib.checkups import Finding, Order, of_data, serve
from hearth.services.memory.storage.schema import FORMAT


def examine(order: Order) -> list[Finding]:
    return [of_data("memory", Path(order.home.data, "memory.db"), FORMAT, order)]


if __name__ == "__main__":
    serve("memory", examine)
