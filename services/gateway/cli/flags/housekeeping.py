"""Commands about settings and the supervisor."""

from hearth.services.gateway.cli.flags.common import TIERS, AddCommand, add_verb, common_flags, flag


def add_commands(command: AddCommand) -> None:
    init = command("init", "init:init", "set the names, the temperament and the model, in a new settings file")
    init.add_argument("--name", help="your name")
    init.add_argument("--assistant", metavar="NAME", help="the assistant's name")
    init.add_argument("--temperament", choices=("balanced", "curious", "deliberate", "builder"), help="its leaning")
    flag(init, "-m", "--model", help="the model to use by default")
    flag(init, "--tier", choices=TIERS, help="a tier, in place of the detected one")
    common_flags(init, "yes")
    config = command("config", "config:show", "show or change settings")
    config.add_argument("--show", action="store_true", help="list every value and where it came from (the default)")
    verbs = config.add_subparsers(metavar="VERB")
    for name, run, summary in (
        ("get", "config:get_value", "print one value"),
        ("set", "config:set_value", "change a value"),
        ("unset", "config:unset_value", "go back to the default"),
    ):
        verb = verbs.add_parser(name, help=summary)
        verb.set_defaults(run=run)
        verb.add_argument("key", metavar="KEY")
        common_flags(verb, "json")
        if name == "set":
            verb.add_argument("value", metavar="VALUE")
        if name != "get":
            verb.add_argument("--workspace", action="store_true", help="in the workspace's .hearth/config.toml")

    up = command("up", "daemon:up", "start the supervisor")
    up.add_argument("--foreground", action="store_true", help="stay in this terminal and log to it")
    up.add_argument("--take-over", action="store_true", help="replace a running supervisor as soon as it is idle")
    flag(up, "--tier", choices=TIERS, help="a tier, in place of the detected one")
    command("down", "daemon:down", "stop the supervisor and every service")
    status = command("status", "status:status", "show each service's state; starts nothing")
    status.add_argument("-w", "--watch", action="store_true", help="show it again each second, until Ctrl-C")
    command("restart", "daemon:restart", "restart one service").add_argument("service", metavar="SERVICE")
    logs = command("logs", "logs:logs", "show the end of the logs")
    logs.add_argument("service", nargs="?", metavar="SERVICE", help="one service, or `supervisor` (default: all)")
    logs.add_argument("-f", "--follow", action="store_true", help="keep printing new lines")
    logs.add_argument("-n", "--lines", type=int, default=50, metavar="N", help="how many lines (default: 50)")

    command("doctor", "doctor:doctor", "check the settings, models, disk, sandbox and databases; changes nothing")
    command("repair", "doctor:repair", "save what can be read of damaged databases, and keep the originals")
    service = command("service", "service:status", "have systemd or launchd start Hearth at login")
    verbs = service.add_subparsers(metavar="VERB")
    install = add_verb(verbs, "install", "service:install", "write the service's file, and start it")
    install.add_argument("--print", action="store_true", help="only print the file")
    install.add_argument("--no-start", action="store_true", help="only write the file")
    add_verb(verbs, "uninstall", "service:uninstall", "stop the service and delete its file")
    add_verb(verbs, "status", "service:status", "show whether it is installed and running (the default)")
