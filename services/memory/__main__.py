import asyncio

from hearth.bus.messages import memory as m
from hearth.bus.worker import Worker
from hearth.services.lib import identity
from hearth.services.memory.handlers.service import Memory

worker = Worker("memory")
memory = Memory(worker)
worker.handle(m.Add, memory.add)
worker.handle(m.Revoke, memory.revoke)
worker.handle(m.Keep, memory.keep)
worker.handle(m.Brief, memory.brief)
worker.handle(m.StandingRules, memory.standing_rules)
worker.handle(m.Recall, memory.recall)
worker.handle(m.Facts, memory.facts)
worker.handle(m.Why, memory.why)
worker.handle(m.GetMemoryStatus, memory.status)
worker.handle(m.GetHourglass, memory.hourglass)
worker.handle(m.Forget, memory.forget)
worker.handle(m.Purge, memory.purge)
worker.handle_stream(m.Export, memory.export)
worker.handle_stream(m.Import, memory.import_)
worker.handle_stream(m.Consolidate, memory.consolidate)
worker.handle_stream(m.CopyVectors, memory.copy_vectors)
worker.handle(m.GetIdentity, lambda _request, _call: asyncio.to_thread(identity.saved, worker.home))
worker.handle(m.SetIdentity, lambda request, _call: asyncio.to_thread(identity.save, worker.home, request))
worker.run(memory.background)
