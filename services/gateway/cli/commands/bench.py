"""`hearth models bench`."""

import argparse
import asyncio
import signal

import msgspec

from hearth.bus.messages.inference import Policy
from hearth.configs import posix
from hearth.configs.errors import UsageError
from hearth.services.gateway.cli.bench.report import STRATEGIES, Report
from hearth.services.gateway.cli.bench.run import run
from hearth.services.gateway.cli.bench.scratch_home import scratch_home
from hearth.services.gateway.cli.bench.tasks import load_tasks
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision
from hearth.services.lib.models import catalog, spending


def bench(arguments: argparse.Namespace) -> None:
    if not arguments.minutes > 0:
        raise UsageError("--minutes is a time, above 0.")
    if arguments.name.strip() in ("", catalog.AUTO):
        raise UsageError("Name one model to measure. See `hearth models`.")
    tasks, invocation = load_tasks(arguments.task or ()), Invocation(arguments)
    invocation.use_model(arguments.name)
    provision.ensure_chat_model(invocation)
    provision.ensure_embedder(invocation)
    policies: list[Policy] = [arguments.policy] if arguments.policy else list(STRATEGIES)
    report = Report(invocation.settings.model, not_run=[task.name for task in tasks])
    # The scratch home has a supervisor of its own, which must not outlive a closed terminal.
    for number in posix.STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    terminal.notice(f"Trying {report.model} on {terminal.counted(len(tasks), 'task')}. Ctrl-C stops, and reports.")
    spent = _spent_today(invocation)
    try:
        with scratch_home(invocation) as scratch:
            asyncio.run(run(scratch, tasks, policies, arguments.minutes * 60, report))
    finally:
        if report.speed:
            report.cost = max(_spent_today(invocation) - spent, 0) or None
            if arguments.json:
                terminal.result_json(
                    msgspec.structs.asdict(report) | {"passes": report.passes, "policy": report.policy}
                )
            else:
                _show(report)


def _spent_today(invocation: Invocation) -> float:
    return spending.Ledger(invocation.home).today() if spending.ledger_file(invocation.home).exists() else 0.0


def _show(report: Report) -> None:
    if speed := report.speed:
        terminal.result(
            f"{report.model} loads in {speed.load_s:.1f} s, reads {speed.read_tokens_per_s:,.0f} tokens/s and writes "
            f"{speed.write_tokens_per_s:,.1f}. Its context is {report.context:,} tokens."
        )
    rows: dict[str, list[str]] = {}
    for result in report.results:
        rows.setdefault(result.task, []).append(f"{'pass' if result.passed else 'fail'} {result.seconds:3.0f} s")
    if rows:
        heading = ["TASK", *(policy.upper() for policy in report.passes)]
        totals = ["passed", *(f"{count} of {len(rows)}" for count in report.passes.values())]
        terminal.table([heading, *([task, *cells] for task, cells in rows.items()), totals])
    if report.not_run:
        terminal.result(f"Not run: {', '.join(report.not_run)}. --task picks tasks, and --minutes allows more time.")
    if report.cost:
        terminal.result(f"This cost ${report.cost:.4f}.")
    if advice := _advice(report):
        terminal.result(advice)


def _advice(report: Report) -> str:
    policy, passes = report.policy, report.passes
    if policy is None:
        return "It passed no task. Try a larger model." if len(passes) > 1 else ""
    verdict = (
        "The policies did equally well, so take" if len(set(passes.values())) == 1 else "The policy that suits it is"
    )
    if policy == report.default_policy:
        return f"{verdict} {policy}, which it gets by default."
    return f"{verdict} {policy}. To use it, run `hearth config set agent.strategy {STRATEGIES[policy]}`."
