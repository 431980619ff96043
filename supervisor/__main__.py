"""`python -m hearth.supervisor LAUNCH_JSON [--detach]`, as the launcher and `hearth up --foreground` run it."""

import logging
import os
import sys

import msgspec

from hearth.bus.launcher import supervisor_command
from hearth.bus.rendezvous import Launch
from hearth.configs import posix
from hearth.configs.errors import explain
from hearth.supervisor.daemon import supervise
from hearth.supervisor.gauges import Gauges
from hearth.supervisor.table import TABLE


def main() -> None:
    launch = msgspec.json.decode(sys.argv[1], type=Launch)
    try:
        if "--detach" in sys.argv[2:]:
            posix.detach()
            # The starter reads this process's output until it closes, which means "listening".
            upgraded = supervise(launch, TABLE, Gauges(), on_listening=posix.silence_output)
        else:
            logging.getLogger().addHandler(logging.StreamHandler())
            upgraded = supervise(launch, TABLE, Gauges())
    except Exception as error:
        known = explain(error)
        if known is None:
            logging.exception("The supervisor failed")
        sys.exit(str(known or repr(error)))
    if upgraded:
        os.execv(sys.executable, supervisor_command(launch))


main()
