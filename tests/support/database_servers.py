"""The real PostgreSQL and MariaDB, on loopback ports of their own. scripts/servers installs them."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import psycopg
import pymysql

from tests.support.hearth_home import wait_for
from tests.support.servers import free_port, program

PASSWORD = "p@ss/wörd:#%41"  # all that an address must escape


class Served(NamedTuple):
    url: str  # of an ordinary account, whose password is in DB_PASSWORD
    admin_url: str
    run: object  # runs SQL as the administrator, and gives the rows


@contextlib.contextmanager
def _running(command, connect, errors, stop, **options):
    def connected():
        if process.poll() is not None:
            log.seek(0)
            raise AssertionError(log.read().decode(errors="replace")[-2000:])
        with contextlib.suppress(errors):
            return connect()

    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            with contextlib.closing(wait_for(connected, 90)) as connection:

                def run(sql):
                    cursor = connection.cursor()
                    cursor.execute(sql)
                    return list(cursor.fetchall()) if cursor.description else []

                yield run
        finally:
            process.send_signal(stop)


@contextlib.contextmanager
def postgresql():
    server, port = program("postgres"), free_port()
    assert server.exists(), f"{server} is missing. Run scripts/servers."
    with tempfile.TemporaryDirectory(prefix="hearth-postgres-") as folder:
        who = {"cwd": folder}
        if os.geteuid() == 0:  # it refuses to run as root, and another user may not be able to reach the checkout
            shutil.chown(folder, "nobody")
            who |= {"user": "nobody", "extra_groups": []}
            if subprocess.run(["test", "-x", server], **who).returncode:
                server = shutil.copytree(server.parents[1], Path(folder, "programs"), symlinks=True) / "bin/postgres"
        data = Path(folder, "data")
        setup = [server.with_name("initdb"), data, "--no-sync", "--username=admin", "--encoding=UTF8", "--no-locale"]
        subprocess.run(setup, check=True, capture_output=True, **who)
        (data / "pg_hba.conf").write_text(
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        command = [server, "-D", data, "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]

        def connect():
            return psycopg.connect(host="127.0.0.1", port=port, user="admin", dbname="postgres", autocommit=True)

        with _running(command, connect, psycopg.OperationalError, signal.SIGQUIT, **who) as run:
            run(f"create role clerk login password '{PASSWORD}'; grant all on schema public to clerk")
            run("alter default privileges grant all on tables to clerk")
            place = f"127.0.0.1:{port}/postgres"
            yield Served(f"postgresql://clerk:${{DB_PASSWORD}}@{place}", f"postgres://admin@{place}", run)


@contextlib.contextmanager
def mariadb():
    path, port = f"{os.environ['PATH']}:/usr/sbin", free_port()
    server, install = (shutil.which(name, path=path) for name in ("mariadbd", "mariadb-install-db"))
    assert server, "mariadbd is missing. Run scripts/servers."
    with tempfile.TemporaryDirectory(prefix="hearth-mariadb-") as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M", "--skip-name-resolve"]
        options += [
            "--innodb-buffer-pool-size=16M",
            "--character-set-server=utf8mb4",
            *(["--user=root"] if not os.geteuid() else []),
        ]
        setup = [install, *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True)
        command = [server, *options, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]

        def connect():
            return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)

        with _running(command, connect, pymysql.OperationalError, signal.SIGKILL) as run:
            run("create database shop")
            run("use shop")
            run(f"grant all on shop.* to clerk@'127.0.0.1' identified by '{PASSWORD}'")
            place = f"127.0.0.1:{port}/shop"
            yield Served(f"mysql://clerk:${{DB_PASSWORD}}@{place}", f"mariadb://root@{place}", run)
