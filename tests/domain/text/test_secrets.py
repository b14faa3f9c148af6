"""Secrets are found and masked. The samples are joined from parts so that no scanner takes them for real."""

import re

import pytest

from bot.domain.errors import Refusal
from bot.domain.text.secrets import find_secret, mask_screen, mask_secrets, masked_start, refuse_secrets
from bot.domain.text.visible import Visible

NOISE = "q7Lm2Zp9Rt4Vb8Nc" * 6
GITHUB = "gh" + "p_" + NOISE[:36]
BEGIN, END = (f"-----{mark} RSA PRIVATE " + "KEY-----" for mark in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("around", "secret", "kind"),
    [
        ("Use {}.", GITHUB, "a GitHub token"),
        ("```\nGH={}\n```", "github" + "_pat_" + NOISE[:22] + "_" + NOISE[:59], "a GitHub token"),
        ("{}", "sk-" + "ant-api03-" + NOISE, "an Anthropic key"),
        ("{}", "sk-" + "proj-" + NOISE, "an OpenAI key"),
        ("id {},", "AK" + "IA" + NOISE[:16].upper(), "an AWS key"),
        ("{}", "xox" + "b-1234567890-" + NOISE[:24], "a Slack token"),
        ("{}", "AI" + "za" + NOISE[:35], "a Google key"),
        ("{}", "gl" + "pat-" + NOISE[:20], "a GitLab token"),
        ("{}", "hf" + "_" + NOISE[:34], "a Hugging Face token"),
        ("{}", "npm" + "_" + NOISE[:36], "an npm token"),
        ("{}", "pypi" + "-AgE" + NOISE, "a PyPI token"),
        ("{}", "sk" + "_live_" + NOISE[:24], "a Stripe key"),
        ("--token {}", "cdt" + "_-" + NOISE[:40] + "_-", "a Coordinator token"),
        ("{}", ".".join(["ey" + "J" + NOISE[:20]] * 2 + [NOISE[:30]]), "a JSON Web Token"),
        ("a\n{}\nb", f"{BEGIN}\n{NOISE}\nAb==\n{END}", "a private key"),
        ('KEY="{}"', f"{BEGIN}\\n{NOISE}\\n{END}", "a private key"),
        ("{}\n\nIt was cut off.", f"{BEGIN}\n{NOISE}\n{NOISE}", "a private key"),
        ("postgres://app:{}@db/app", "s3cr" + "etpw", "a password"),
        ("password: {}", "hunt" + "er2", "a password"),
        ("**Password:** {}", "Tr0ub" + "4dor&3", "a password"),
        ("The password is {}.", "Tr0ub" + "4dor&3", "a password"),
        ("mysql --password {} app", "hunt" + "er2!", "a password"),
        ("DB_PASS={}", "1234" + "5678", "a password"),
        ("test_pass: {}", "hunt" + "er2", "a password"),
        ("smtp_pass: {}", "12/3" + "4abc!", "a password"),
        ("DB_PASSWORD={} make", "sword" + "fish", "a password"),
        ('"password": "{}"', "correct horse " + "battery", "a password"),
        ("Authorization: Bearer {}", NOISE[:32], "an access token"),
        ("aws_secret_access_key = {}", NOISE[:20] + "/" + NOISE[:19], "an access token"),
        ("api_key: '{}'", NOISE[:32], "an access token"),
    ],
    ids=lambda value: value[:12],
)
def test_a_secret_is_found_and_masked(around, secret, kind):
    text = around.format(secret)
    assert find_secret(text) == kind
    assert mask_secrets(text) == Visible(around.format(f"[masked: {kind}]"), (f"1 {kind.partition(' ')[2]} (masked)",))


@pytest.mark.parametrize(
    "text",
    [
        "The password reset page is broken, and the token expires too early.",
        "Password: required. Token: see the vault. Secret: nobody knows.",
        "The password is incorrect, the password is base64-encoded, and the password is SHA-256 hashed.",
        "Password: 8-character minimum",
        "It says password: incorrect! Then password: **missing**",
        "tests_pass: 120/120",
        '{"unit_pass": "98.5%", "e2e-pass": "12 of 12", "spec_pass": "yes, all four"}',
        "smoke_pass=120/120✅, first_pass: 4f2a9c1d, **ui_pass:** 1200ms",
        "test_reset_password: 14/14 change_password: v1.12.3 last_token: 2026-03-03T17:30:00Z",
        "password: bcrypt(12)",
        "Fixed in 3f786850e387550fdab836ed7e6dc881de23001b, request 123e4567-e89b-12d3-a456-426614174000.",
        "password=<your password> token=${GITHUB_TOKEN} api_key=YOUR_API_KEY password: ********",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "Tokens start with ghp_, cdt_ or sk-ant-, as in gh" + "p_" + "x" * 36,
        "postgres://user:password@localhost/db https://a.example:8080/@me git@github.com:a/b",
        "def login(password: str, token: Optional[str] = None): password = request.form['password']",
        "self.password = password; token = get_token(); max_tokens=100000",
        "Authorization: Bearer YOUR_TOKEN_HERE",
        "Use --password to give it, or --password-stdin.",
        "task-0123456789abcdef0123456789abcdef",
        f"The file starts with {BEGIN} and is not read.",
    ],
)
def test_ordinary_text_is_no_secret(text):
    assert find_secret(text) is None
    assert mask_secrets(text) == Visible(text, ())


def test_an_invisible_character_does_not_hide_a_secret():
    split = f"{GITHUB[:9]}\u200b{GITHUB[9:]}"
    assert find_secret(split) == "a GitHub token"
    assert mask_secrets(split).text == "[masked: a GitHub token]"


def test_a_refusal_names_the_field_and_never_the_secret():
    with pytest.raises(Refusal) as refused:
        refuse_secrets(scope="Fine.", summary=f"I used {GITHUB}")
    assert refused.value.kind == "secret_detected"
    assert refused.value.reason.message == "summary seems to hold a GitHub token."


@pytest.mark.parametrize("secret", ["GH ghp_" + "aB3dE6gH9" * 4, "sk-proj-" + "aB3dE6gH9" * 18, "password: aB3dE6gH9!"])
@pytest.mark.parametrize("joint", ["\n", "  \n     ", " │\n│ "])
@pytest.mark.parametrize("width", range(40, 52))
def test_a_secret_that_a_screen_breaks_over_lines_is_masked(secret, joint, width):
    line = f"{'.' * 29} {secret} and then the rest"
    shown = mask_screen("$ env\n" + joint.join(line[at : at + width] for at in range(0, len(line), width)) + "\n\n$ ls")
    assert not re.search("B3|E6|H9", shown) and "[masked: " in shown
    assert shown.startswith("$ env\n....") and shown.endswith("\n\n$ ls")


@pytest.mark.parametrize("margin", ["", "     ", "┃  ", "  ⎿  {number} +", "│ {number}: "])
@pytest.mark.parametrize("shown", [slice(None), slice(20, None), slice(20)], ids=["whole", "its end", "its start"])
def test_a_private_key_is_masked_whichever_part_of_it_a_screen_shows(margin, shown):
    rows = [BEGIN, *[NOISE[:64]] * 49, END][shown]
    screen = "\n".join(margin.format(number=number) + row for number, row in enumerate(rows))
    masked = mask_screen(f"{screen}\n\n$ ls")
    assert NOISE[:8] not in masked and "[masked: a private key]" in masked and masked.endswith("\n\n$ ls")


def test_a_screen_with_no_key_keeps_its_hashes():
    screen = f"commit {'3f9a1c07be' * 4}\nintegrity sha512-{NOISE[:86]}=="
    assert mask_screen(screen) == screen


@pytest.mark.parametrize("length", [10, 30, 44, 300])
def test_a_text_is_masked_before_it_is_cut(length):
    assert masked_start(f"bad: {GITHUB} was refused", length) == "bad: [masked: a GitHub token] was refused"[:length]
