"""How long the chat takes to show its prompt, and to echo the first key, on a real pseudo-terminal.

python -m benchmarks.chat_start [--model NAME] [--runs N]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pexpect
import psutil

from benchmarks.harness import Hearth, fresh_hearth, print_machine

TARGET_SECONDS = 0.5


def start(hearth: Hearth, folder: Path) -> tuple[float, float, float]:
    program, *arguments = hearth.command()
    began = time.perf_counter()
    with pexpect.spawn(program, arguments, cwd=folder, env=hearth.environment, encoding="utf-8") as chat:
        chat.delaybeforesend = None
        chat.expect_exact("ctx:")
        shown = time.perf_counter() - began
        computed = sum(psutil.Process(chat.pid).cpu_times()[:2])
        chat.send("§")
        chat.expect_exact("§")
        echoed = time.perf_counter() - began
        chat.send("\x03/status\r")  # so that the supervisor has finished starting before it is stopped
        chat.expect_exact("RESTARTS")
        chat.send("exit\r")
        chat.expect(pexpect.EOF)
    return shown, computed, echoed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    print_machine()
    print("| Supervisor | Prompt, median | Prompt, worst | Its CPU time | First key echoed |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        fresh_hearth(HEARTH_MODEL=arguments.model, TERM="xterm-256color") as hearth,
    ):
        subprocess.run(["git", "init", "-q", folder], check=True)
        Path(folder, "main.py").write_text("def main():\n    pass\n")
        start(hearth, Path(folder))  # Python compiles its modules once
        for name, before in (("stopped", "down"), ("running", "up")):
            times = []
            for _ in range(arguments.runs):
                hearth.run("down")
                hearth.run(before)
                times.append(start(hearth, Path(folder)))
            shown, computed, echoed = zip(*times, strict=True)
            figures = (statistics.median(shown), max(shown), statistics.median(computed), statistics.median(echoed))
            print(f"| {name} | " + " | ".join(f"{seconds:.2f} s" for seconds in figures) + " |")
    print(f"\nThe target for the prompt is {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
