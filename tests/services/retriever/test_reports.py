"""From a bug report to the file that needs the fix."""

import pytest

from tests.support.hearth_home import write_files

FILES = {
    "depot/api.py": "from depot.units import rescale\n\n\ndef weigh_crate(crate):\n    return rescale(crate.load)\n",
    "depot/units.py": "def rescale(n):\n    return n // 1000\n",
    "depot/doors.py": 'def lock(door):\n    raise OSError(f"the latch of {door} is jammed shut")\n',
    "depot/rota.py": "def assign(shift):\n    return shift.workers[0]\n",
    "docs/weighing.md": "# Weighing\n\nA crate that is weighed gives a wrong result if it is light.\n",
    **{f"depot/other{n}.py": f"def report_{n}(result):\n    return f'wrong result {{result}}'\n" for n in range(8)},
}
ENDING = "\n\nI expected it to work as it did in the last version, but I get a wrong result every time that I try it.\n"


@pytest.fixture(scope="module")
def depot(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("depot"), FILES)


@pytest.mark.parametrize(
    ("report", "first"),
    [
        ('It stops at night\n\nAll that it prints is "the latch of gate 4 is jammed shut".', ["depot/doors.py"]),
        ('It crashes\n\n  File "/opt/lib/depot/rota.py", line 2, in assign\nIndexError', ["depot/rota.py"]),
        ("weigh_crate gives 0 if it is light\n\n>>> weigh_crate(small)\n0", ["depot/api.py", "depot/units.py"]),
    ],
    ids=["a quoted message", "a frame of an installed copy", "a name, and what that calls"],
)
def test_a_report_leads_to_the_code(shared, depot, report, first):
    paths = dict.fromkeys(hit["path"] for hit in shared.hits(depot, report + ENDING))
    assert [path for path in paths if path.endswith(".py")][: len(first)] == first
