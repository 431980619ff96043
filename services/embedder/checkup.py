"""The embedder's part in `hearth doctor`."""

from pathlib import Path

from hearth.configs.errors import HearthError
from hearth.services.embedder.model import Encoder
from hearth.services.lib.checkups import Finding, Order, failure, serve
from hearth.services.lib.models.catalog import embedding_model


def examine(order: Order) -> list[Finding]:
    if not (name := order.context.settings.embedding.model):
        return [Finding("embedding", "ok", "It is turned off, so search goes by words alone.")]
    try:
        entry = embedding_model(name)
        folder = entry.location(Path(order.context.models))
        if not folder.exists():
            detail = f"{entry.name} is not installed, so search goes by words alone."
            return [Finding("embedding", "warning", detail, f"Run `hearth pull {entry.name}`.")]
        Encoder(entry, folder).encode(["hearth"], query=True)
    except HearthError as error:
        return [failure("embedding", error)]
    return [Finding("embedding", "ok", f"{entry.name} embedded a text.")]


if __name__ == "__main__":
    serve("embedder", examine)
