"""`hearth detect`."""

import argparse

from hearth.configs import accelerators, hardware
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.lib.models import choice, llama
from hearth.services.lib.models.catalog import size_text
from hearth.services.lib.models.llama import plan


def _advice(build: str, *, has_card: bool) -> str:
    if build == "gpu" or (build == "cpu" and not has_card):
        return ""
    if llama.REFUSAL.exists() and build == "none":
        return choice.NO_LLAMA
    planned = plan.plan_for(plan.this_host())
    lacks_cuda = has_card and plan.this_host().nvidia and not planned.gpu
    if build == "cpu":
        first = "install the CUDA toolkit and " if lacks_cuda else ""
        return f"To use the GPU, {first}run `hearth pull --force {llama.NAME}`."
    way = f"as a prebuilt wheel ({planned.variant})" if planned.variant else "by compiling it"
    advice = f"Hearth adds {llama.NAME}, {way}, when a local model first needs it. `hearth pull {llama.NAME}` does now."
    return f"{advice} To use the GPU, install the CUDA toolkit first." if lacks_cuda else advice


def detect(arguments: argparse.Namespace) -> None:
    import psutil

    settings = Invocation(arguments).settings
    memory, cards, machine = hardware.memory(), accelerators.find(), choice.this_machine(settings.inference)
    best = next(iter(choice.candidates(machine, settings.inference.context)), None)
    limited = memory.total < psutil.virtual_memory().total
    build = "none" if not choice.has_llama() else "gpu" if choice.build_has_gpu() else "cpu"
    advice = _advice(build, has_card=bool(cards))
    needed = choice.memory_needed(best, settings.inference.context) if best else 0
    if arguments.json:
        terminal.result_json(
            {
                "cpu": {"name": accelerators.processor_name(), "cores": machine.cores},
                "memory": {"total": memory.total, "available": memory.available, "cgroup_limited": limited},
                "gpus": cards,
                "llama_build": build,
                "advice": advice,
                "tier": settings.tier,
                "recommended": best and {"name": best.name, "memory": needed},
            }
        )
        return
    limit = ", by a cgroup limit" if limited else ""
    gpus = [
        f"{card.name}, {size_text(card.total)}{' shared' if card.shared else ''}, {size_text(card.free)} free"
        for card in cards
    ]
    builds = {"none": "not installed", "cpu": "runs on the CPU only", "gpu": "can use the GPU"}
    recommended = f"{best.name}, which takes {size_text(needed)}: `hearth pull {best.name}`" if best else ""
    for name, text in (
        ("CPU", f"{accelerators.processor_name()}, {terminal.counted(machine.cores, 'core')}"),
        ("Memory", f"{size_text(memory.total)}{limit}, {size_text(memory.available)} free"),
        *(("GPU", gpu) for gpu in gpus or ["none found"]),
        ("llama.cpp", builds[build]),
        ("Tier", settings.tier),
        ("Model", recommended or "none fits. Use another machine's: see `hearth providers add --help`"),
    ):
        terminal.result(f"{name:10} {text}")
    if advice:
        terminal.result(f"\n{advice}")
