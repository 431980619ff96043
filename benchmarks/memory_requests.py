"""How often a request is classed SPEAK, LOOK or DO correctly, by a memory that has learned nothing yet.

python -m benchmarks.memory_requests
"""

import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from hearth.services.memory.store import Store


def main() -> None:
    sets = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    right = 0
    with tempfile.TemporaryDirectory() as folder:
        habits = Store(Path(folder, "memory.db")).habits
        for trunk, requests in sets.items():
            classed = Counter(habits.trunk_for(request, []) for request in requests)
            right += classed[trunk]
            print(f"{trunk:6} classed as", ", ".join(f"{name} {classed[name]}" for name in sets))
    print(f"{right} of {sum(map(len, sets.values()))} right")


if __name__ == "__main__":
    main()
