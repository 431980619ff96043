"""CPU seconds to show a change as a diff, as a file grows fourfold. Near linear is a ratio of 4 to 6.

python -m benchmarks.diff_scaling
"""

import random
import time

from benchmarks.harness import print_machine
from hearth.services.agent.tools.saving import diff_of

SIZES = (1000, 4000, 16_000, 64_000, 256_000)


def changes(size: int) -> dict[str, tuple[list[str], list[str]]]:
    chance, rows = random.Random(0), [f"row {number}\n" for number in range(size)]
    few = rows[:5]
    return {
        "every other line": (rows, [row.upper() if number % 2 else row for number, row in enumerate(rows)]),
        "every line": (rows, [row.upper() for row in rows]),
        "shuffled": (rows, chance.sample(rows, size)),
        "five distinct lines": (chance.choices(few, k=size), chance.choices(few, k=size)),
    }


def seconds(old: list[str], new: list[str]) -> float:
    began = time.process_time()
    diff_of("table.csv", "".join(old), "".join(new))
    return time.process_time() - began


def main() -> None:
    print_machine()
    print(f"{'lines':20}" + "".join(f"{size:>9,}" for size in SIZES) + "  last ratio")
    times = [{name: seconds(*texts) for name, texts in changes(size).items()} for size in SIZES]
    for name in times[0]:
        print(
            f"{name:20}" + "".join(f"{one[name]:9.3f}" for one in times) + f"{times[-1][name] / times[-2][name]:12.1f}"
        )


if __name__ == "__main__":
    main()
