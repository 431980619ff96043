"""Commands that speak and listen."""

import argparse

from hearth.services.gateway.cli.flags.common import AddCommand, common_flags, flag


def prompt_flags(parser: argparse.ArgumentParser) -> None:
    flag(parser, "--audio", metavar="FILE", help="with -p: a recording of the question or, after TEXT, one to attach")
    flag(parser, "-o", "--output", metavar="FILE.wav", help="with -p: speak the reply into this file")


def add_commands(command: AddCommand) -> None:
    say = command("say", "voice:say", "speak a text")
    say.add_argument("text", nargs="+", metavar="TEXT", help="plain text or Markdown; `-` reads stdin")
    flag(say, "-o", "--output", metavar="FILE.wav", help="write a file instead of playing; `-` is stdout")
    say.add_argument("--voice", dest="profile", metavar="PROFILE", help="balanced, narrative, technical or energetic")
    common_flags(say, "offline")

    transcribe = command("transcribe", "voice:transcribe", "write out the words in a recording")
    transcribe.add_argument("file", metavar="FILE", help="WAV, MP3, FLAC or Ogg; `-` reads stdin")
    transcribe.add_argument("--language", metavar="CODE", help="the language spoken, such as de (default: detect it)")
    common_flags(transcribe, "offline")
