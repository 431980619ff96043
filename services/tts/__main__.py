from hearth.bus.messages.tts import LoadVoice, Speak
from hearth.bus.worker import Worker
from hearth.services.tts.service import Tts

worker = Worker("tts")
tts = Tts(worker.home)
worker.handle(LoadVoice, tts.load)
worker.handle_stream(Speak, tts.speak)
worker.run()
