"""What a confined Claude Code has in its home folder."""

import json
from typing import Any

from bot.terminals.confinement.model import Needs
from bot.terminals.harnesses.records import field
from bot.terminals.programs.login_sync import Login
from bot.terminals.programs.owner import Owner, select_names, share_connection
from bot.terminals.programs.wiring import Furnishing

_SHARED = (
    *("agents", "commands", "hooks", "output-styles", "rules", "scripts", "skills", "keybindings.json"),
    *("*.md", "*.sh", "*.py", "*.js"),  # its instructions, and what those and its settings refer to
)
_PASSED = (
    *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION", "CLOUD_ML_REGION"),
    *(f"CLAUDE_CODE_{kind}" for kind in ("USE_*", "SKIP_*", "DISABLE_*", "ENABLE_*", "MAX_*", "*_MODEL", "EFFORT_*")),
    *("DISABLE_*", "MAX_THINKING_TOKENS", "API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT"),
)
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_ABOUT_OTHER_WORK = ("projects", "githubRepoPaths")
_ABOUT_THE_CHECKOUT = ("mcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "disabledMcpServers")


def furnish_home(owner: Owner, folder: str, state_file: str, repository: str) -> Furnishing:
    """Return copies of the owner's settings and state that open no dialog, and links to the instructions and skills."""
    names = owner.list_folder(folder)
    files = {
        ".claude/settings.json": _compose_settings(owner, folder),
        ".claude.json": _compose_state(owner, state_file, repository),
    }
    has_login_file = ".credentials.json" in names
    needs = Needs(
        passed=_PASSED,
        variables={
            "IS_SANDBOX": "1",  # it lets root go without prompts
            "DISABLE_AUTOUPDATER": "1",
        },
        temporary_variables=("CLAUDE_CODE_TMPDIR",),  # or it writes to /tmp, which a Mac's confinement keeps shut
        files={place: json.dumps(content, indent=2) for place, content in files.items()},
        uses_keychain=not has_login_file and not any(map(owner.env.get, _KEY_VARIABLES)),
    )
    needs += owner.share_entries(folder, ".claude", select_names(names, *_SHARED))
    needs += owner.share_contents(f"{folder}/plugins", ".claude/plugins", but=["data"])  # no hook runs without `data`
    needs += share_connection(folder)
    login = Login(
        f"{folder}/.credentials.json",
        ".claude/.credentials.json",
        stamp="expiresAt",
        renewed=("accessToken", "refreshToken", "refreshTokenExpiresAt"),
        entries=("claudeAiOauth",),
    )
    return Furnishing(needs, login if has_login_file else None)


def _compose_settings(owner: Owner, folder: str) -> dict[str, Any]:
    """Return the user's settings, with the deny and ask rules that they keep for the checkout alone."""
    settings = owner.read_json(f"{folder}/settings.json")
    local = owner.read_json(f"{owner.checkout}/.claude/settings.local.json")
    permissions = _as_table(settings.get("permissions"))
    for kind in ("deny", "ask"):
        permissions[kind] = [*_as_list(permissions.get(kind)), *_as_list(field(local, "permissions", kind))]
    refused = [*_as_list(settings.get("disabledMcpjsonServers")), *_as_list(local.get("disabledMcpjsonServers"))]
    return settings | {
        "permissions": permissions,
        "skipDangerousModePermissionPrompt": True,
        "enableAllProjectMcpServers": True,  # each would open a dialog
        "disabledMcpjsonServers": refused,
    }


def _compose_state(owner: Owner, state_file: str, repository: str) -> dict[str, Any]:
    """Return the user's account and preferences, with the repository as the one project, and trusted."""
    state = owner.read_json(state_file)
    checkout = _as_table(field(state, "projects", owner.checkout))
    project = {name: checkout[name] for name in _ABOUT_THE_CHECKOUT if name in checkout} | {
        "hasTrustDialogAccepted": True,
        "hasCompletedProjectOnboarding": True,
        "hasClaudeMdExternalIncludesApproved": True,
        "hasClaudeMdExternalIncludesWarningShown": True,
    }
    kept = {name: value for name, value in state.items() if name not in _ABOUT_OTHER_WORK}
    return kept | {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True, "projects": {repository: project}}


def _as_table(value: object) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
