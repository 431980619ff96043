"""Commands about the agent's tools."""

from hearth.services.gateway.cli.flags.common import AddCommand, common_flags, flag


def add_commands(command: AddCommand) -> None:
    tool = command("tool", "tool:tool", "run one of the agent's tools by hand, or list them")
    tool.add_argument("name", nargs="?", metavar="NAME", help="the tool (default: list them all)")
    tool.add_argument("arguments", nargs="?", default="{}", metavar="JSON", help="its arguments; `-` reads stdin")
    common_flags(tool, "yes offline model")
    undo = command("undo", "undo:undo", "put back the files that the last turn or tool changed")
    forcing = "on another branch than the turn's, take the files that match"
    modes = undo.add_mutually_exclusive_group()
    modes.add_argument("--list", action="store_true", help="show the turns, and change nothing")
    modes.add_argument("--force", action="store_true", help=forcing)
    modes.add_argument("--clear", action="store_true", help="erase this workspace's turns and all copies; asks first")
    common_flags(undo, "yes")
    redo = command("redo", "undo:redo", "make the changes that were last undone again")
    redo.add_argument("--force", action="store_true", help=forcing)
    permissions = command("permissions", "tool:permissions", "show the sandbox, the rules and what is always allowed")
    permissions.add_argument("--reset", action="store_true", help='forget this workspace\'s "always" answers')

    review = command("review", "review:review", "check a diff, run its tests, and have the model read it")
    about = "a commit to compare the files with, or a range; `-` reads a diff from stdin (default: HEAD)"
    review.add_argument("ref", nargs="?", default="HEAD", metavar="REF", help=about)
    review.add_argument("--staged", action="store_true", help="only what is staged")
    review.add_argument("--no-tests", action="store_true", help="do not run the affected tests")
    review.add_argument("--no-model", action="store_true", help="only the checks and the tests")
    common_flags(review, "model offline yes")

    commit = command("commit", "commit:commit", "write a message for the staged changes, and commit with it")
    commit.add_argument("--print", action="store_true", help="only print the message")
    common_flags(commit, "model offline yes")

    watch = command("watch", "watch:watch", "run the affected tests on each save, and offer a repair if they fail")
    about = "the command that runs the tests; {tests} in it stands for the affected test files"
    watch.add_argument("--test", required=True, metavar="CMD", help=about)
    watch.add_argument("--no-repair", action="store_true", help="only run the tests")
    common_flags(watch, "model offline")
    flag(watch, "-y", "--yes", action="store_true", help="approve what a repair asks in its copy; it applies nothing")
