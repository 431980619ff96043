"""How well the classifier alone reads messages that it was not fitted on, by five-fold cross-validation.

Usage: python -m benchmarks.reading

Neighbouring lines of messages.txt are about one imagined project, so a fold is made of runs of them.
"""

import time
from pathlib import Path

from hearth.services.agent.context.reading import Reading
from hearth.services.agent.task.policies.guided.vetting import VERBS
from hearth.services.lib import classifier

_FOLDS, _RUN = 5, 50
_ACTS = 0.7


def main() -> None:
    examples = classifier.examples_in(Path(classifier.__file__).with_name("messages.txt").read_text(encoding="utf-8"))
    names, read, seconds = classifier.names_in(examples), [], 0.0
    for fold in range(_FOLDS):
        began = time.process_time()
        weights = classifier.fit([one for at, one in enumerate(examples) if at // _RUN % _FOLDS != fold])
        seconds += time.process_time() - began
        held = [one for at, one in enumerate(examples) if at // _RUN % _FOLDS == fold]
        read += [(one.label, Reading(classifier.predict(weights, names, one.text))) for one in held]
    orders = [(label, reading) for label, reading in read if Reading({label: 1}).acts]
    others = [reading for label, reading in read if not Reading({label: 1}).acts]
    steps = [(label, reading) for label, reading in orders if any(label in labels for labels in VERBS.values())]
    right = sum(label in max(VERBS.values(), key=lambda labels: reading.of(*labels)) for label, reading in steps)
    print(f"Orders missed: {sum(reading.acts < _ACTS for _, reading in orders)} of {len(orders)}")
    print(f"Others taken for orders: {sum(reading.acts >= _ACTS for reading in others)} of {len(others)}")
    print(f"The right first step: {right} of {len(steps)}")
    print(f"One fit: {seconds / _FOLDS:.1f} s of CPU")


if __name__ == "__main__":
    main()
