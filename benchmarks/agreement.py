"""Whether a patched function agrees with the reference on new inputs, made by changing those of its test.

It reads {"patched", "reference", "test", "entry"} from stdin, and exits with 1 if they differ. An input on which the
reference raises or hangs is passed over. One that breaks a precondition is not, so this errs towards disagreement.
"""

import copy
import json
import math
import random
import signal
import sys

_INPUTS = 300


def changed(value, pool: list, chance: random.Random):
    alike = [other for other in pool if type(other) is type(value)]
    if isinstance(value, bool):
        return chance.random() < 0.5
    if isinstance(value, int | float):
        new = chance.choice(alike) + chance.choice((-2, -1, 0, 1, 2, 3))
        return new if min(alike) <= new else value
    if isinstance(value, str | list | tuple) and value:
        other = chance.choice(alike)
        spliced = value[: chance.randint(0, len(value))] + other[chance.randint(0, len(other)) :]
        if isinstance(value, str) or chance.random() < 0.5:
            return spliced
        items = [item for one in alike for item in one]
        return type(value)(changed(item, items, chance) if chance.random() < 0.3 else item for item in value)
    return chance.choice(alike)


def outcome(function, arguments):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        return function(*copy.deepcopy(arguments))
    except Exception as error:
        return error
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def same(one, other) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, float) and isinstance(other, int | float):
        return math.isclose(one, other, abs_tol=1e-6)
    return one == other


def main() -> None:
    def time_out(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, time_out)
    job, calls, chance = json.load(sys.stdin), [], random.Random(0)
    patched, reference = {}, {}
    exec(job["patched"], patched)
    exec(job["reference"], reference)
    right = reference[job["entry"]]

    def noting(*arguments):
        calls.append(copy.deepcopy(arguments))
        return right(*arguments)

    exec(job["test"].partition("\n")[2], reference | {job["entry"]: noting})
    for _ in range(_INPUTS):
        old = chance.choice(calls)
        new = [changed(one, [call[at] for call in calls if call[at:]], chance) for at, one in enumerate(old)]
        wanted = outcome(right, new)
        if not isinstance(wanted, Exception) and not same(wanted, outcome(patched[job["entry"]], new)):
            sys.exit(1)


if __name__ == "__main__":
    main()
