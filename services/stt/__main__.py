from hearth.bus.messages.stt import LoadWhisper, TranscribeFile, TranscribeSamples
from hearth.bus.worker import Worker
from hearth.services.stt.service import Stt

worker = Worker("stt")
stt = Stt()
worker.handle(LoadWhisper, stt.load)
worker.handle(TranscribeFile, stt.transcribe)
worker.handle(TranscribeSamples, stt.transcribe)
worker.run()
