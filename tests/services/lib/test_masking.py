"""What is taken for a secret, and what a model is shown in its place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.bus.messages.inference import Generate, Message, ToolSpec
from hearth.configs.paths import find_home
from hearth.services.lib import tombstones
from hearth.services.lib.masking import placeholders
from hearth.services.lib.masking.placeholders import mask, mask_output, unmask
from hearth.services.lib.masking.prompts import masked_messages, masked_request
from hearth.services.lib.redact import redact

CONFIG = [
    'password:\n  "«Blue.Horse42»"\n',
    'set :db_password, "«Blue.Horse42»"',
    'smtp.login("bob", "«Blue.Horse42»")',
    "docker login -u bob -p «Blue.Horse42» registry",
    '#define WIFI_PASSWORD "«ottermeadowkettle»"',
    "services:\n  db:\n    environment:\n      MARIADB_PASSWORD: «otterMeadowKettle»\n",
    "- ADMIN_PASS=«admin2024»\r\n",
    "password: «sunshine» # for now",
    "SMTP_PASSWORD=«Marigold»",
    "password: >-\n  «Blue.Horse42»\n",
    "define( 'LOGGED_IN_SALT', '«{r8 Qx|u+N%T/w^@Jk-Z~Yd]fV!e=M:pB;c<hL>sG?aX,oK.iR_tW}nE[yU&q»' );",
    "$db = mysqli_connect('localhost', 'app', '«heron-fjord-77»', 'shop');",
    '<entry key="smtp.password">«Delta#2031»</entry>',
    "<db>\n  <password><![CDATA[«a&b9Zq7x»]]></password>\n</db>",
    '"Server=db;Password=«grove1984»;Pooling=true"',
    '"source": ["token = \\"«a81f0c3be9d24477»\\"\\n"]',
    "MQ=amqp://app:«p@ss7word»@queue/",
    'SECRET_KEY = (\n    "«n0t-4-r3al-k3y-at-all»"\n)',
    'WIFI_PSK="«amber basil cedar delta»"',
    'password = "«Grüße2020!»"',
    '{"password": "«a7\\"quoted\\"9»", "user": "a"}',
    "diff --git a/.env b/.env\n--- a/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-ANYTHING=«at all»\n"
    "diff --git a/a.py b/a.py\n+x = 1\n",
]
HARMLESS = [
    '{"password": "Contraseña", "newPassword": "Mot de passe", "forgotPassword": "Vergessen?", "pass": "Палавра"}',
    "password: Wachtwoord\nconfirm_password: 确认密码\n",
    '<string name="password">Salasana</string><label for="password1">Password1:</label>',
    'PASSWORD_HASHER = "pbkdf2_sha256"\npassword_encryption = scram-sha-256\ntoken: "HS256", password: "argon2id"',
    "interface Login {\n  password: string\n  clientSecret: SessionSecret\n}",
    "def log_in(typed):\n    password = typed\n    connect(password=candidate)",
    'api_key = "your-api-key-here"\nsecret = "changeme"\npassword: "{{ vault_password }}"',
    "PASSWORD_FILE=/run/secrets/db",
    "Pass `legacy=True` to decode. The token is checked first.",
    'cache_key = "user_profile"; token = "identifier"; autocomplete: {password: "current-password"}',
    "postgres://user:password@localhost/db",
    "passwordAlgorithm: PBKDF2WithHmacSHA256",
]


def plain(text):
    return text.replace("«", "").replace("»", "")


@pytest.mark.parametrize("marked", CONFIG)
def test_exactly_the_value_is_masked(marked):
    assert redact(plain(marked)) == f"{marked.partition('«')[0]}REDACTED{marked.partition('»')[2]}"


@pytest.mark.parametrize("text", HARMLESS)
def test_what_is_no_secret_passes_unchanged(text):
    assert mask(text) == text


@given(st.lists(st.sampled_from([*map(plain, CONFIG), *HARMLESS]), max_size=6), st.sampled_from(["\n", "\n\n", "\r\n"]))
def test_masking_keeps_the_lines_and_can_be_repeated_and_undone(parts, between):
    text = between.join(parts)
    masked = mask(text)
    assert (masked.count("\n"), mask(masked), unmask(masked)) == (text.count("\n"), masked, text)


def test_a_placeholder_depends_on_the_value_and_on_the_homes_key(tmp_path, monkeypatch):
    def in_home(name, value):
        monkeypatch.setattr(placeholders, "_key", placeholders.key_of(find_home({"HEARTH_HOME": str(tmp_path / name)})))
        return placeholders.placeholder_for(value)

    assert in_home("a", "one") == in_home("a", "one")
    assert len({in_home("a", "one"), in_home("a", "two"), in_home("b", "one")}) == 3
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "a/data").iterdir()] == [0o600]


def test_output_loses_a_known_secret_and_keeps_the_paths_that_are_named_like_it():
    placeholder = mask("DB_PASSWORD=shop2024x").partition("=")[2]
    assert mask_output("'shop2024x' in shop2024x/db.py") == f"'{placeholder}' in shop2024x/db.py"


def test_every_part_of_a_request_is_masked():
    line = 'password = "Zq7madeUp"'
    tool = ToolSpec("query", line, {"properties": {"sql": {"enum": [line]}}})
    messages = [Message(role, line) for role in ("system", "user", "assistant", "tool")]
    request = Generate(messages, 1, tools=(tool,), stop=(line,), prefill=line, choices=(line,))
    assert "Zq7madeUp" not in repr(masked_request(request))


def test_a_value_is_the_models_own_only_if_it_wrote_it_first():
    own, given = 'password = "Own7madeUp"', 'password = "Given7madeUp"'
    messages = [Message("user", given), Message("assistant", f"{given}\n{own}"), Message("tool", own)]
    shown = masked_messages(messages)
    assert [message.content for message in shown] == [mask(given), f"{mask(given)}\n{own}", own]
    assert (masked_messages(messages[:2]), masked_messages(shown)) == (shown[:2], shown)


def test_what_memory_forgets_is_found_in_a_conversation_that_has_its_placeholder():
    said = "my password is Zq7madeUp at work"
    assert tombstones.Phrases.of([redact(said)]).is_one(mask(said))
