"""Commands about long-term memory."""

from hearth.services.gateway.cli.flags.common import AddCommand, add_verb, common_flags


def add_commands(command: AddCommand) -> None:
    verbs = command("memory", "memory:status", "show, search and change long-term memory").add_subparsers(
        metavar="VERB"
    )
    add = add_verb(verbs, "add", "memory:add", "remember something")
    add.add_argument("text", nargs="+", metavar="TEXT", help="- reads it from stdin")
    add.add_argument("--everywhere", action="store_true", help="for every workspace, even if it is not about you")
    add.add_argument("--time", default="", metavar="DATE", help="when it was said (default: now)")
    add.add_argument("--id", default="", help="its id, so that running this again stores nothing new")
    recall = add_verb(verbs, "recall", "memory:recall", "find the records that bear on a query")
    recall.add_argument("query", nargs="+", metavar="QUERY", help="- reads one JSON string a line from stdin")
    recall.add_argument("-k", type=int, default=10, metavar="N", help="how many records (default: 10)")
    facts = add_verb(verbs, "facts", "memory:facts", "list what is known")
    facts.add_argument("--history", action="store_true", help="also what has ended or faded")
    facts.add_argument("--as-of", default="", metavar="DATE", help="what was true then")
    rules = add_verb(verbs, "rules", "memory:rules", "list the standing rules of this workspace, or change them")
    changes = rules.add_subparsers(metavar="VERB")
    new = add_verb(changes, "add", "memory:add_rule", "lay down a rule")
    new.add_argument("text", nargs="+", metavar="TEXT")
    new.add_argument("--everywhere", action="store_true", help="for every workspace")
    new.set_defaults(id="")
    edit = add_verb(changes, "edit", "memory:add_rule", "put another rule in the place of one")
    edit.add_argument("id", metavar="ID")
    edit.add_argument("text", nargs="+", metavar="TEXT")
    edit.set_defaults(everywhere=False)
    revoke = add_verb(changes, "revoke", "memory:revoke", "end a rule; it stays in the history")
    revoke.add_argument("ids", nargs="+", metavar="ID")
    why = add_verb(verbs, "why", "memory:why", "show the source record and the route of a recall")
    why.add_argument("about", nargs="*", metavar="ID|QUERY", help="default: the last recall in this workspace")
    add_verb(verbs, "status", "memory:status", "count records, concepts and edges, and check the graph")
    forget = add_verb(verbs, "forget", "memory:forget", "erase a record or a fact from every file")
    forget.add_argument("ids", nargs="+", metavar="ID")
    forget.add_argument("--dry-run", action="store_true", help="only show what would go")
    purge = add_verb(verbs, "purge", "memory:purge", "erase all memories and saved conversations; asks first")
    export = add_verb(verbs, "export", "memory:export", "write every record, one to a line")
    export.add_argument("file", nargs="?", metavar="FILE", help="default: stdout")
    merge = add_verb(verbs, "import", "memory:import_", "merge in a file of records, all of it or none")
    merge.add_argument("file", metavar="FILE", help="- reads stdin")
    work = add_verb(verbs, "consolidate", "memory:consolidate", "do the background work now")
    work.add_argument("--rebuild", action="store_true", help="first derive everything anew from the records")
    common_flags(work, "model")
    vectors = add_verb(
        verbs, "vectors", "memory:vectors", "bring a server's copy of the vectors up to date, and show it"
    )
    way = vectors.add_mutually_exclusive_group()
    way.add_argument("--rebuild", action="store_true", help="delete the copy and make it anew")
    way.add_argument("--drop", action="store_true", help="delete the copies that are no longer in use")
    vectors.add_argument("--force", action="store_true", help="with --drop, give up on a server that cannot be reached")
    for verb in (forget, purge, export):
        common_flags(verb, "yes")
    for verb in (add, new, edit, recall, merge, work, forget, purge, vectors):
        common_flags(verb, "offline")
