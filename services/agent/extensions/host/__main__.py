import threading

import msgspec

from hearth.services.agent.extensions.host.channel import Channel
from hearth.services.agent.extensions.host.protocol import PythonFile, Server

channel = Channel()
charge = msgspec.json.decode(channel.lines.get(), type=PythonFile | Server)
if isinstance(charge, PythonFile):
    from hearth.services.agent.extensions.host import python_file

    python_file.serve(charge, channel)
else:
    from hearth.services.agent.extensions.host import mcp_server

    mcp_server.serve(charge, channel)
threading.Event().wait()  # the channel ends this process, and what it started
