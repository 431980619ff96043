"""Who the user and the assistant are. It lives in the user's settings file, which no model can write."""

from hearth.bus.messages.memory import Identity, SetIdentity
from hearth.configs.errors import UsageError
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home

_LONGEST_NAME = 60


def saved(home: Home) -> Identity:
    found = load_settings(home, environ={}).settings.identity
    return Identity(found.user, found.assistant, found.temperament)


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise UsageError(f"A name is one line of {_LONGEST_NAME} characters at most. Give a shorter or plainer one.")
    return name


def changes(wanted: SetIdentity) -> dict[str, str]:
    """The settings to write."""
    names = {"user": wanted.user, "assistant": wanted.assistant, "temperament": wanted.temperament}
    found = {f"identity.{key}": checked_name(text) for key, text in names.items() if text is not None}
    if found.get("identity.assistant") == "":
        raise UsageError("The assistant's name is empty. Give it one, such as Hearth.")
    return found


def save(home: Home, wanted: SetIdentity) -> Identity:
    from hearth.configs import editing

    if found := changes(wanted):
        editing.create_template(home.config_file)
        editing.update_file(home.config_file, found)
    return saved(home)
