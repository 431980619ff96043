from hearth.bus.messages.inference import ChooseModel, CountTokens, DescribeModel, Generate, LoadModel, MeasurePrompt
from hearth.bus.messages.memory import InferenceTombstones
from hearth.bus.worker import Worker
from hearth.services.inference.routing import Router
from hearth.services.inference.service import Inference
from hearth.services.lib.masking import placeholders

worker = Worker("inference")
placeholders.use_key(placeholders.key_of(worker.home))
inference = Inference(worker.home)
worker.handle(ChooseModel, lambda request, call: Router(inference, call, request.needs).choose())
worker.handle(DescribeModel, lambda _request, call: inference.describe(call))
worker.handle(CountTokens, inference.count)
worker.handle(MeasurePrompt, inference.measure)
worker.handle(LoadModel, inference.load)
worker.handle_stream(Generate, inference.generate)
worker.handle(InferenceTombstones, lambda _request, call: inference.forget(call))
worker.run(inference.until_stopped)
