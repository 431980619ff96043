import asyncio
import contextlib
import socket
import sqlite3
from pathlib import Path

import pytest

from hearth.bus.messages.tools import RunTool
from hearth.configs.errors import HearthError
from hearth.services.agent.tools.db.link import using
from hearth.services.lib.database_profiles import Profile, checked
from tests.support import database_servers
from tests.support.anthropic_api import Reply, says
from tests.support.database_servers import PASSWORD, Served
from tests.support.hearth_home import NOWHERE, wait_for

TABLES = (
    "create table customers (id integer primary key, name varchar(50) not null, api_key varchar(50))",
    "create table orders (id integer primary key, customer integer, foreign key (customer) references customers (id))",
    "create index by_name on customers (name)",
    "create view regulars as select name from customers",
    "insert into customers values (1, 'Zoë 100%', 'plainword'), (2, 'O''Neil', null)",
    "insert into orders values " + ", ".join(f"({number}, 1)" for number in range(1, 301)),
)
BILLIONS = "from orders a, orders b, orders c, orders d, orders e"
SLOW = f"select sum(a.id + b.id + c.id + d.id + e.id) as slow {BILLIONS}"
RUNNING = {
    "postgresql": "select 1 from pg_stat_activity where usename = 'clerk' and query like 'fetch%' and state = 'active'",
    "mariadb": "select 1 from information_schema.processlist where user = 'clerk' and info like '%slow%'",
}


@contextlib.contextmanager
def sqlite(folder):
    with contextlib.closing(sqlite3.connect(folder / "shop #1.db", isolation_level=None)) as db:
        url = str(folder / "shop #1.db")
        yield Served(url, f"sqlite:///{url}", lambda sql: db.execute(sql).fetchall())


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        started = {}

        def start(kind):
            if kind not in started:
                server = (
                    sqlite(tmp_path_factory.mktemp("db")) if kind == "sqlite" else getattr(database_servers, kind)()
                )
                started[kind] = stack.enter_context(server)
                for statement in TABLES:
                    started[kind].run(statement)
            return started[kind]

        yield start


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def db(request, servers, workspace):
    served = servers(request.param)
    workspace.kind = request.param
    workspace.settings |= {"sql.profiles": [f"shop: {served.url}", f"admin: {served.admin_url}"], "database": "shop"}
    workspace.env["DB_PASSWORD"] = PASSWORD
    return served


on_servers = pytest.mark.parametrize("db", ["postgresql", "mariadb"], indirect=True)


def cells(output):
    return [[cell.strip() for cell in line.split(" | ")] for line in output.splitlines()]


def test_schemas_rows_and_plans_are_read_without_asking(db, workspace):
    assert workspace.kind in workspace.ok("db_test").lower()
    assert workspace.ok("db_tables").splitlines() == ["customers", "orders", "regulars (view)"]
    orders = workspace.ok("db_schema", table="Orders").lower().replace("`", "")
    assert "foreign key (customer) references customers" in orders
    assert all(word in workspace.ok("db_schema") for word in ("by_name", "regulars", "orders"))
    assert "Did you mean 'orders'" in workspace.refused("db_schema", table="order'; drop table orders")

    rows = cells(workspace.ok("db_query", sql="/* all */ select * from customers where name like '%' order by id;"))
    assert rows == [["id", "name", "api_key"], ["1", "Zoë 100%", "REDACTED"], ["2", "O'Neil", "NULL"], ["(2 rows)"]]
    assert cells(workspace.ok("db_query", sql="select id from orders where id < 0 -- none")) == [["id"], ["(0 rows)"]]
    assert "orders" in workspace.ok("db_explain", sql="EXPLAIN select * from orders where id > 7")
    assert "nmae" in workspace.refused("db_query", sql="select nmae from customers")
    assert workspace.asked == []


def test_no_query_changes_anything(db, workspace, tmp_path):
    attempts = [
        "delete from orders",
        "drop table orders",
        "select 1; delete from orders",
        "select 1; commit; delete from orders",
        "with gone as (delete from orders returning id) select * from gone",
        "with one as (select 1) delete from orders",
        "/* /* */ select */ delete from orders",
        "select * into copied from orders",
        "explain analyze delete from orders",
        "set statement tx_read_only = 0 for delete from orders",
        "pragma query_only = off",
        f"attach '{tmp_path}/made' as other",
        f"vacuum into '{tmp_path}/made'",
        f"copy orders to '{tmp_path}/made'",
        f"select 1 into outfile '{tmp_path}/made'",
        f"select lo_export(1, '{tmp_path}/made')",
    ]
    for sql in attempts:
        workspace.refused("db_query", sql=sql, database="admin")
    workspace.refused("db_explain", sql="analyze delete from orders", database="admin")
    workspace.call("db_explain", sql="delete from orders", database="admin")
    assert db.run("select count(*) from orders") == [(300,)]
    assert "copied" not in workspace.ok("db_tables")
    assert not (tmp_path / "made").exists()


def test_it_is_the_connection_that_is_read_only(db):
    address = Profile("admin", db.admin_url).address({})
    for sql in ("delete from orders", "create table extra (id integer)"):
        with pytest.raises(HearthError, match="read-only"):
            using(address, lambda link, sql=sql: link.run(sql, 1), 30, lambda: None)


@on_servers
def test_a_function_that_writes_is_stopped_by_the_server(db, workspace):
    body = "begin delete from orders; return 1; end"
    written = f"language plpgsql as '{body}'" if workspace.kind == "postgresql" else body
    db.run(f"create function wipe() returns integer {written}")
    assert "read-only" in workspace.refused("db_query", sql="select wipe()", database="admin")
    assert db.run("select count(*) from orders") == [(300,)]


def test_a_write_happens_only_once_it_is_approved(db, workspace):
    sql = "update customers set name = 'Ann' where id = 2"
    assert workspace.call("db_write", answer="no", sql=sql).code == "declined"
    assert (workspace.asked[0].detail, db.run("select name from customers where id = 2")) == (sql, [("O'Neil",)])
    assert workspace.ok("db_write", sql=sql) == "1 row changed."
    assert db.run("select name from customers where id = 2") == [("Ann",)]
    assert "one" in workspace.refused("db_write", sql="delete from orders; delete from customers").lower()
    assert db.run("select count(*) from orders") == [(300,)]
    db.run("update customers set name = 'O''Neil' where id = 2")
    workspace.settings["permissions.deny"] = ["db_*(shop)"]
    assert [workspace.call(tool, sql=sql).code for tool in ("db_write", "db_explain")] == ["blocked", "blocked"]


def test_rows_and_time_are_capped(db, workspace):
    endless = workspace.call("db_query", sql=f"select a.id {BILLIONS} limit 9000000000")
    assert (endless.result, endless.output.splitlines()[-1]) == ("long", "(the first 100 rows)")
    assert workspace.call("db_query", sql="select id from orders where id <= 100").result == "success"
    workspace.settings["tools.output_characters"] = 300
    short = workspace.ok("db_query", sql="select id, id, id from orders").splitlines()
    assert short[-1] == f"(the first {len(short) - 2} rows)"
    workspace.settings["sql.timeout_seconds"] = 0.5
    assert "0.5 s" in workspace.refused("db_query", sql=SLOW)


@on_servers
async def test_a_caller_that_leaves_stops_its_query(db, workspace):
    workspace.settings["sql.timeout_seconds"] = 600
    call = asyncio.create_task(workspace.send(RunTool("db_query", {"sql": SLOW})))
    await asyncio.to_thread(wait_for, lambda: db.run(RUNNING[workspace.kind]))
    call.cancel()
    await asyncio.to_thread(wait_for, lambda: not db.run(RUNNING[workspace.kind]))


@on_servers
def test_a_password_comes_from_the_environment_and_is_kept_nowhere(db, workspace):
    assert workspace.call("db_test").notices == []
    assert "administrator" in workspace.call("db_test", database="admin").notices[0]
    workspace.env["DB_PASSWORD"] = "not-the-one"
    assert "Cannot connect" in (error := workspace.refused("db_test"))
    assert "not-the-one" not in error
    del workspace.env["DB_PASSWORD"]
    assert "needs the variable DB_PASSWORD" in workspace.refused("db_test")
    kept = [path for path in workspace.hearth.folder.rglob("*") if path.is_file() and path.stat().st_size < 2**24]
    assert [path for path in kept if PASSWORD.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_server_that_is_down_silent_or_a_strangers(workspace, scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        places = {"down": NOWHERE[7:], "silent": f"127.0.0.1:{silent.getsockname()[1]}"}
        places["far"] = places["down"].replace("127.0.0.1", "127.1")  # a name that Hearth does not know for its own
        workspace.settings["sql.profiles"] = [f"{name}: {scheme}://me@{place}/shop" for name, place in places.items()]
        assert "refused" in workspace.refused("db_tables", database="down")
        workspace.settings["sql.timeout_seconds"] = 0.3
        assert "did not answer" in workspace.refused("db_tables", database="silent")
    assert workspace.call("db_tables", answer="no", database="far").code == "declined"
    workspace.settings["offline"] = True
    assert workspace.call("db_tables", answer="no", database="far").code == "offline"
    assert "not an address" in workspace.refused("db_tables", database=f"{scheme}://me@{places['down']}/shop")


def test_a_sqlite_file_needs_no_profile_and_is_under_the_rules_for_paths(workspace):
    with sqlite(workspace.root) as db:
        db.run(TABLES[0])
    workspace.write({"notes.db": "Not a database, though long enough to be taken for one. " * 3})
    assert "not set up" in workspace.refused("db_tables")
    workspace.settings["database"] = "shop #1.db"
    assert workspace.ok("db_tables") == "customers"
    assert "not a SQLite database" in workspace.refused("db_tables", database="notes.db")
    assert "does not exist" in workspace.refused("db_write", database="new.db", sql=TABLES[0])
    assert workspace.call("db_tables", database=f"{workspace.hearth.home.data}/conversations.db").code == "blocked"
    workspace.settings["permissions.deny"] = ["read_file(*.db)"]
    assert workspace.call("db_tables").code == "blocked"


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@h/d", "mysql://me:a@b@h/d", "postgres://h/d?password=hunter2", "host=h password=x"]
)
def test_a_profile_may_not_hold_a_password(url):
    with pytest.raises(HearthError, match="holds a password"):
        checked("shop", url)


def test_a_whole_address_may_come_from_a_variable_and_is_never_repeated():
    profile = checked("shop", "${DATABASE_URL}")
    address = profile.address({"DATABASE_URL": "postgresql+psycopg://me:a%40b@db:6432/shop?sslmode=require"})
    assert (address.user, address.password, address.host, address.port) == ("me", "a@b", "db", 6432)
    for url in ("postgresql://me:hunt/er2@db/shop", "oracle://me:hunter2@db", "postgres://db/d?hostaddr=hunter2"):
        with pytest.raises(HearthError, match="address") as caught:
            profile.address({"DATABASE_URL": url})
        assert "hunt" not in str(caught.value)


def test_profiles_are_managed_from_the_command_line(hearth, tmp_path):
    with sqlite(tmp_path) as db:
        db.run(TABLES[0])
    assert "holds a password" in hearth.run("db", "add", "far", f"mysql://me:hunter2@{NOWHERE[7:]}", status=2).stderr
    hearth.run("db", "add", "shop", "shop #1.db")
    hearth.run("db", "add", "far", f"mysql://me:${{FAR}}@{NOWHERE[7:]}/shop")
    assert [(row["name"], row["in_use"]) for row in hearth.json("db")["databases"]] == [("shop", True), ("far", False)]
    (project := Path(tmp_path, "project")).mkdir()
    insert = "insert into customers values (1, 'Zoë', null)"
    assert "not approved" in hearth.run("-C", project, "db", "write", insert, status=1).stderr
    hearth.run("-C", project, "db", "write", "-", "--yes", stdin=insert.replace(" v", "\r\nv").encode("utf-16"))
    assert "Zoë" in hearth.run("-C", project, "db", "query", "select * from customers").stdout
    hearth.run("db", "remove", "shop")
    assert [row["name"] for row in hearth.json("db", "list")["databases"]] == ["far"]


def test_the_chat_chooses_a_database_and_the_model_can_then_query_it(shared, shop, claude):
    with sqlite(shop) as db:
        db.run(TABLES[0])
        db.run(TABLES[4])
    call = {"type": "tool_use", "id": "call_1", "name": "db_query", "input": {"sql": "select name from customers"}}
    claude.script[:] = [Reply([call], "tool_use"), says("There are two.")]
    lines = [
        "/db use gone.db",
        "/db use shop #1.db",
        "/db",
        "/db schema customers",
        "/db explain select 1",
        "/db tabels",
    ]
    done = shared.run("-C", shop, "chat", stdin="\n".join([*lines, "Which customers are in the database?"]))
    shown = done.stdout + done.stderr
    assert all(words in shown for words in ("does not exist", "shop #1.db *", "api_key", "SCAN", "mean /db tables"))
    assert "db_query" in [tool["name"] for tool in claude.requests[0]["tools"]]
    assert "O'Neil" in str(claude.requests[-1]["messages"][-1]).replace("\\", "")
