"""Real git: a bare repository that stands for GitHub's, and a clone of it whose remote has GitHub's name."""

import os
import subprocess


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *identity, "-C", folder, *words], env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.strip()


def commit(folder, name, text="text\n"):
    (folder / name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-qm", f"Write {name}")
    return git(folder, "rev-parse", "HEAD")


def clone(path, repo="octo-owner/app"):
    """`path` may be a checkout already. The remote lies beside it, and is never reached over a network."""
    remote, url = path.with_name(f"{path.name}.git"), f"https://github.invalid/{repo}.git"
    if not path.exists():
        path.mkdir(parents=True)
        git(path, "init", "-q")
        commit(path, "README.md")
    git(path, "branch", "-M", "main")
    git(path, "init", "-q", "--bare", "-b", "main", str(remote))
    git(path, "remote", "add", "origin", url)
    git(path, "config", f"url.{remote}.insteadOf", url)
    git(path, "push", "-qu", "origin", "main")
    return path


def scramble_secrets(checkout):
    """Give `*.secret` a filter that works as git-crypt does: its key lies in a folder of its own name inside `.git`."""
    (checkout / ".git/vault").mkdir()
    (checkout / ".git/vault/key").write_text("n-za-m")
    for direction in ("clean", "smudge"):
        git(checkout, "config", f"filter.vault.{direction}", 'tr a-z "$(cat "$(git rev-parse --git-dir)/vault/key")"')
    commit(checkout, ".gitattributes", "*.secret filter=vault\n")
