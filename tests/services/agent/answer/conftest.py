import pytest

from tests.services.agent.task.conftest import Project
from tests.support.hearth_home import write_files
from tests.support.projects import SHOP
from tests.support.scripted_model import scripted_model

FILES = SHOP | {
    "shop/limits.py": "".join(f"OTHER_{n} = {n}\n" for n in range(20)) + "CAP_X = 17\n",
    "shop/parcel.py": '''\
"""Packs what was bought."""

import os

from shop.limits import CAP_X

CARRIERS = [
    "post",  # the cheapest, by far
    "courier",
    "pigeon",
]


class Overweight(ValueError):
    """No carrier takes it."""


def pack(items, max_parcel_weight=CAP_X, padding=3):
    """Pack a parcel up to its maximum weight."""
    if weigh(items) > max_parcel_weight:
        raise Overweight("the parcel is too heavy")
    return label(items)


def weigh(items):
    return sum(item.grams for item in items)


def label(items):
    """Print the address label."""
    return os.environ.get("LABEL_PRINTER", "lp0")
''',
    "tests/test_parcel.py": "from shop.parcel import pack\n\n\ndef test_nothing():\n    assert pack([])\n",
}


@pytest.fixture(scope="session")
def _store(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("store"), FILES)


@pytest.fixture
def store(shared, _store, monkeypatch):
    """A project that no test changes, and a scripted model on the guided policy."""
    with scripted_model() as (model, variables):
        for name, value in (variables | {"HEARTH_AGENT_STRATEGY": "plan", "HEARTH_MEMORY_ENABLED": "false"}).items():
            monkeypatch.setitem(shared.env, name, value)
        yield Project(shared, _store, model)
