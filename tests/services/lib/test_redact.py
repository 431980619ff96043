import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.lib.redact import redact

SECRET = "q7Zk2" * 8
SECRETS = [
    f"use sk-ant-api03-{SECRET} please",
    f"token ghp_{SECRET}",
    f'API_KEY = "{SECRET}"',
    f"db_password: str = '{SECRET}'",
    f'{{"clientSecret": "{SECRET}"}}',
    f"export AWS_SECRET_ACCESS_KEY={SECRET}\n",
    f"my password is {SECRET}",
    f"postgres://admin:{SECRET}@db/main",
    f"Authorization: Bearer {SECRET}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n{SECRET}\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("text", SECRETS)
def test_secrets_go_and_lines_stay(text):
    assert SECRET[:10] not in redact(text)
    assert redact(text).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "token = lexer.next_token()",
        "password = request.form['password']",
        'PASSWORD_FIELD = "user_pass1"',
        'api_key = os.environ["OPENAI_API_KEY"]',
        "secret_key = self.config.secret_key2",
        "password: ${DB_PASSWORD}",
        "class task-runner-with-a-long-name-2000",
        "The token is consumed by the parser.",
    ],
)
def test_ordinary_code_is_untouched(text):
    assert redact(text) == text


@given(st.lists(st.sampled_from(["password", "=", '"', "\n", " ", "İ", "abc123xyz", "://", ":", "@", "sk-"])))
def test_line_numbers_never_change(pieces):
    assert redact("".join(pieces)).count("\n") == pieces.count("\n")
