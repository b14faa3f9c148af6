"""What a confined opencode has in its home folder."""

import json
import re

from bot.terminals.confinement.model import Needs
from bot.terminals.programs.login_sync import Login
from bot.terminals.programs.owner import MODEL_VARIABLES, Owner, pass_named_variables
from bot.terminals.programs.program import folder_in
from bot.terminals.programs.wiring import Furnishing

_SETTINGS = ".config/opencode"
_COPIED = ("config.json", "opencode.json", "opencode.jsonc")
_LEFT_OUT = ("coordinator", ".git", ".gitignore", ".env")
_PACKAGES = ("node_modules", "package.json", "package-lock.json", "bun.lock")
_PASSED = (
    "OPENCODE_API_KEY",
    "OPENCODE_PERMISSION",
    "OPENCODE_DISABLE_*",
    "OPENCODE_ENABLE_*",
    "OPENCODE_EXPERIMENTAL*",
)
_KEY_VARIABLE = re.compile(r'"(?:apiKey|baseURL)"\s*:\s*"\{env:(\w+)\}"')  # the settings may hold comments
# With these it does not first install a package, which takes seconds. The owner's plugins find theirs beside them.
_AS_IF_INSTALLED = {
    f"{_SETTINGS}/node_modules/.keep": "",
    f"{_SETTINGS}/package-lock.json": json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}),
}


def furnish_home(owner: Owner, folder: str) -> Furnishing:
    """Return copies of the owner's settings and choice of model, and links to the rest of the settings folder."""
    copies = owner.copy_settings(folder, _SETTINGS, _COPIED)
    shared = [name for name in owner.list_folder(folder) if name not in (*_COPIED, *_LEFT_OUT, *_PACKAGES)]
    state = folder_in(owner.env, "XDG_STATE_HOME", ".local/state") / "opencode"
    needs = (
        Needs(
            readable=tuple(f"{folder}/{name}" for name in (*_PACKAGES, "coordinator/agents.json")),
            passed=(*MODEL_VARIABLES, *_PASSED),
            variables={"OPENCODE_DISABLE_AUTOUPDATE": "1"},
            files=_AS_IF_INSTALLED,
        )
        + copies
        + owner.copy_settings(str(state), ".local/state/opencode", ["model.json", "kv.json"])
        + pass_named_variables(name for text in copies.files.values() for name in _KEY_VARIABLE.findall(text))
        + owner.share_entries(folder, _SETTINGS, shared)
        + owner.share_entries(owner.env["HOME"], "", [".agents/skills", ".claude/skills", ".claude/CLAUDE.md"])
    )
    path = str(folder_in(owner.env, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
    login = Login(path, ".local/share/opencode/auth.json", stamp="expires", renewed=("access", "refresh"))
    return Furnishing(needs, None if owner.host.size(path) is None else login)
