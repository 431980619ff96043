"""Speaking and listening."""

from collections.abc import Iterator

from hearth.configs.errors import HearthError, UsageError
from hearth.services.gateway.render.blocks import Block, Note, Table
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState, Option
from hearth.services.gateway.voice import assets


def _profiles(state: ChatState) -> Iterator[Option]:
    return (Option(name, "profile") for name in assets.profiles(state.invocation.home))


@command("/voice [on|off|listen|PROFILE]", words="on off listen", complete=_profiles)
async def voice(state: ChatState, argument: str) -> list[Block]:
    """Speak the replies, or listen too.

    `listen` also takes [spoken messages](voice.md), and `off` ends both. A profile, such as `narrative`, sets how
    speech sounds and turns it on. Alone, it shows what is on.
    """
    from hearth.services.gateway.session import talk
    from hearth.services.gateway.setup import audio_devices

    word, invocation, known = argument.lower(), state.invocation, assets.profiles(state.invocation.home)
    if not word:
        settings = state.settings.voice
        rows = [
            ("Speaking", f"{'on' if settings.speak else 'off'}, with {settings.tts_model}"),
            ("Listening", f"{'on' if state.listening else 'off'}, with {settings.stt_model}"),
            ("Profile", f"{settings.profile}, of {', '.join(known)}"),
        ]
        return [Table(rows)]
    if word == "off":
        state.listening = False
        invocation.change("voice", speak=False)
        return [Note("Voice is off.")]
    if word not in ("on", "listen", *known):
        raise UsageError(
            f"/voice does not take '{argument[:40]}'. Write on, off, listen, or one of: {', '.join(known)}."
        )
    if not state.front.has_sound:
        raise HearthError("Only the terminal's chat speaks and listens. Run `hearth chat --voice`.")
    if word in known:
        invocation.change("voice", profile=word)
    audio_devices.look_again()
    await (talk.ready_to_listen if word == "listen" else talk.ready_to_speak)(state)
    state.listening |= word == "listen"
    invocation.change("voice", speak=True)
    doing = "Listening, and speaking" if state.listening else "Speaking"
    return [Note(f"{doing} with the {state.settings.voice.profile} profile.")]
