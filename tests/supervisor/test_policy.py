from hearth.bus.messages.supervisor import SERVICES
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home
from hearth.supervisor.policy import RestartPolicy
from hearth.supervisor.table import TABLE


def delays(deaths, limit, window):
    flags = {"daemon.restart_limit": limit, "daemon.restart_window_seconds": window, "daemon.backoff_seconds": 0.5}
    limits, policy = (
        load_settings(Home(*["/nonexistent"] * 4), flags=flags, environ={}).settings.daemon,
        RestartPolicy(),
    )
    return [policy.delay_after_death(limits, now) for now in deaths]


def test_backoff_doubles_until_the_limit():
    assert delays((0, 1, 2, 3), limit=3, window=60) == [0.5, 1.0, 2.0, None]


def test_old_deaths_are_forgotten():
    assert delays((0, 11, 22), limit=1, window=10) == [0.5, 0.5, 0.5]


def test_clients_know_every_row_of_the_table():
    assert tuple(row.name for row in TABLE) == SERVICES
