"""Commands about models, and where they come from."""

from hearth.services.gateway.cli.flags.common import AddCommand, add_verb, common_flags

ROLES = ("chat", "code", "tools", "reasoning", "vision", "embedding", "tts", "stt")


def add_commands(command: AddCommand) -> None:
    models = command("models", "models:models", "list the models of every provider")
    models.add_argument("--vram", type=float, metavar="GB", help="only the local models that fit in this much memory")
    models.add_argument("--role", choices=ROLES, help="only the models that are good for this")
    models.add_argument("--refresh", action="store_true", help="ask the cloud providers too")
    common_flags(models, "offline")
    verbs = models.add_subparsers(metavar="VERB")
    add_verb(verbs, "default", "models:default", "use a model unless -m names another").add_argument(
        "name", metavar="NAME"
    )
    add_verb(verbs, "remove", "models:remove", "delete a downloaded model").add_argument("name", metavar="NAME")
    bench = add_verb(verbs, "bench", "bench:bench", "measure a model's speed and skill on small built-in tasks")
    bench.add_argument("name", metavar="NAME", help="a model, as for -m")
    bench.add_argument("--minutes", type=float, default=5.0, help="start no task after this long (default: 5)")
    bench.add_argument("--policy", choices=("native", "guided"), help="try only this policy")
    bench.add_argument("--task", action="append", metavar="TASK", help="run only this task; may be repeated")
    common_flags(bench, "offline")

    pull = command("pull", "pull:pull", "download a model")
    what = pull.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "name", nargs="?", metavar="MODEL", help="a name from --list, OWNER/REPOSITORY:FILE.gguf, or llama.cpp"
    )
    what.add_argument("--list", action="store_true", help="list what can be downloaded")
    what.add_argument("--all-needed", action="store_true", help="everything that Hearth needs to work offline")
    pull.add_argument("--to", metavar="FOLDER", help="put it there, to be copied to another device")
    pull.add_argument("--projector", metavar="FILE", default="", help="the repository's file that lets the model see")
    pull.add_argument("--force", action="store_true", help="replace an installed copy")
    common_flags(pull, "model offline")

    command("detect", "detect:detect", "show this machine's hardware, and the model that suits it")

    providers = command("providers", "providers:show", "list, add, test or remove the servers that models come from")
    verbs = providers.add_subparsers(metavar="VERB")
    add_verb(verbs, "list", "providers:show", "list them; nothing is contacted")
    add = add_verb(verbs, "add", "providers:add", "add or replace one")
    add.add_argument("name", metavar="NAME")
    add.add_argument("url", metavar="URL")
    add.add_argument(
        "--kind",
        choices=("openai", "responses", "ollama", "anthropic"),
        help="its protocol (default: by its port and name)",
    )
    add.add_argument("--key-variable", default="", metavar="NAME", help="the variable that holds its key")
    add.add_argument("--context", type=int, default=0, metavar="TOKENS", help="its context, if it does not tell")
    whose = add.add_mutually_exclusive_group()
    whose.add_argument("--own", action="store_true", help="the machine is yours, so it may be used offline")
    whose.add_argument("--cloud", action="store_true", help="it passes prompts on to a cloud service")
    test = add_verb(
        verbs, "test", "providers:test", "list its models; with PROVIDER:MODEL, also get a reply and a tool call"
    )
    test.add_argument("name", metavar="NAME")
    common_flags(test, "offline")
    add_verb(verbs, "remove", "providers:remove", "remove one").add_argument("name", metavar="NAME")
