"""What every confinement passes in and keeps out, whatever the pool and its program."""

from bot.terminals.confinement.model import Needs

PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy")
_PASSED = (
    *("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "LANG", "LANGUAGE", "LC_*", "TZ"),
    *("USER", "LOGNAME", "SHELL", "PWD"),
    *PROXIES,
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("JAVA_HOME", "GOROOT", "DOTNET_ROOT", "DEVELOPER_DIR", "SDKROOT", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"),
    *("PYENV_ROOT", "PYENV_VERSION", "RBENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
)
# These stay hidden in a folder that is granted as a whole, unless the pool names them too.
_CREDENTIALS = (
    *("~/.ssh", "~/.gnupg", "~/.aws", "~/.kube", "~/.docker", "~/.netrc", "~/.git-credentials", "~/.npmrc"),
    *("~/.pypirc", "~/.cargo/credentials", "~/.cargo/credentials.toml", "~/.gem/credentials", "~/.m2/settings.xml"),
    *("~/.gradle/gradle.properties", "~/.config/gh", "~/.config/git/credentials", "~/.cache/git/credential"),
    *("~/.cache/huggingface/token", "~/.local/share/keyrings", "~/Library/Keychains", "/Library/Keychains"),
    *("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/etc/ssh"),  # for a service that runs as root
)

# These describe one terminal or one login, so a window or a service has its own.
OF_A_SESSION = ("TERM", "TERM_*", "COLORTERM", "NO_COLOR", "LC_TERMINAL*", "PWD", "USER", "LOGNAME")

ALWAYS = Needs(passed=_PASSED, hidden=_CREDENTIALS)
