from functools import partial

from hearth.bus.messages.indexer import Forget, Index, Rebuild
from hearth.bus.messages.references import JudgeMentions
from hearth.bus.worker import Worker
from hearth.services.indexer.references import judge_mentions
from hearth.services.indexer.service import Indexer
from hearth.services.lib.masking import placeholders

worker = Worker("indexer")
placeholders.use_key(placeholders.key_of(worker.home))
indexer = Indexer(worker)
worker.handle_stream(Index, indexer.index)
worker.handle(Rebuild, indexer.rebuild)
worker.handle(Forget, indexer.forget)
worker.handle(JudgeMentions, partial(judge_mentions, worker.home))
worker.run(indexer.background)
