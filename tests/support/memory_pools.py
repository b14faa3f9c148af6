"""What stands in for git and for the multiplexer's windows under a pool. A simulation has it as `world.windows`.

world.pool(size=2)                                  # the pool `builders`, in the rule `approved`
world.start()
ref, handoff_id = world.sent()
agent = world.agent_of(ref)                         # a scripted agent, whose turns last until a test ends them
world.ok("accept", id=handoff_id, by=agent.name)    # with the token that its window was given
agent.worktree.dirty = True
"""

from dataclasses import dataclass, field

from bot.domain.errors import Kind, Refusal
from bot.terminals.confinement.probe import Proof
from bot.terminals.workspace import Workspace
from tests.support.memory_panes import MemoryAgent


@dataclass
class Worktree:
    path: str
    repo: str
    branch: str | None = None
    commit: str | None = None  # where it is detached
    onto: str | None = None  # the commit from which its branch started, unless that was the default branch
    files: dict = field(default_factory=dict)  # those that Coordinator saved there
    dirty: bool = False
    commits: int = 0  # beyond its base
    unpushed: bool = False
    prepared: bool = False
    made: list = field(default_factory=list)  # the commits that were made here, rather than fetched


class PoolAgent(MemoryAgent):
    """Its log goes on when its window is opened again."""

    def __init__(self, tmux, name):
        self.name, self.resumed, self.is_open = name, [], False
        super().__init__(tmux, name, 0.5)
        self.log.clear()

    def start(self, worktree, token, resume):
        self.worktree, self.cwd, self.token, self.conversation = worktree, worktree.path, token, resume
        self.pane_id, self.is_open = f"%{next(self.tmux.pids)}", True
        self.resumed.append(resume)
        self.restart()
        self.hold()

    def pane(self):
        return super().pane() if self.is_open else None

    def _record(self, event, **fields):
        super()._record(event, **fields)
        if event == "message":  # most programs name a conversation only once it has a prompt
            self.conversation = self.conversation or f"conversation-{self.process.pid}"


class MemoryWindows:
    def __init__(self, tmux, on_token):
        self._tmux, self._on_token = tmux, on_token
        self.checkouts = {}  # path: repository. A pool's checkout that is not here is missing
        self.branches = set()  # (repository, branch), local or remote
        self.checked_out = set()  # those of them that a person has checked out
        self.worktrees = {}  # by path, the checkouts too
        self.agents = {}  # by name, those whose window is closed too
        self.revived = []  # the names of the windows that the multiplexer has brought back by itself
        self.calls = []  # (method, what it was for), those that failed too
        self.faults = {}  # by method, or "prepare": what it raises until the entry is removed
        self.ways_to_login = ()  # what the probe finds
        self.screen = ""  # of a window whose start fails
        self.at_launch = lambda agent: None  # such as `PoolAgent.show_dialog` or `PoolAgent.exit`
        self.after = lambda method: None  # it may raise, as a crash between an act and its record

    def fail(self, method, message="No space left on device.", kind=Kind.COMMAND_FAILED):
        self.faults[method] = Refusal(kind, message, "Mend it on that machine.")

    def stop_multiplexer(self, *methods):
        """End every window. Until `faults` is cleared none can be opened, and these other methods fail too."""
        for agent in self.open_agents():
            agent.is_open = False
        for method in ("require_multiplexer", "open", *methods):
            self.fail(method, "No server is running.")

    def clone(self, repo, name=None):
        path = f"/in-memory/{name or repo}"
        self.checkouts[path], self.worktrees[path] = repo.lower(), Worktree(path, repo.lower(), "main")
        return path

    def open_agents(self):
        return [agent for agent in self.agents.values() if agent.is_open]

    def made_worktrees(self):
        return [worktree for path, worktree in self.worktrees.items() if path not in self.checkouts]

    def repos(self, pool):
        self._raise_if_set("repos")
        if missing := [path for path in pool.checkouts if path not in self.checkouts]:
            raise Refusal(Kind.COMMAND_FAILED, f"{missing[0]} is not a clone.", "Correct the pool's `checkouts`.")
        return {self.checkouts[path]: path for path in pool.checkouts}

    def worktree(self, pool, repo, branch, *, ours, commit, existing=None, onto=None):
        self._begin("worktree", branch)
        if not (checkout := self.repos(pool).get(repo.lower())):
            raise Refusal(Kind.COMMAND_FAILED, f"The pool has no checkout of {repo}.", "Add one to its `checkouts`.")
        path = existing if existing in self.worktrees else f"{checkout}-worktrees/{branch}"
        key = repo.lower(), branch
        if path not in self.worktrees:
            if not commit and (key in self.checked_out or (key in self.branches and not ours)):
                why = "is checked out elsewhere" if key in self.checked_out else "exists already"
                raise Refusal(Kind.INVALID_STATE, f"The branch {branch} {why}.", "Rename or delete it.")
            self.worktrees[path] = Worktree(path, key[0], None if commit else branch, commit, onto)
            self.branches |= set() if commit else {key}
        if pool.prepare and not self.worktrees[path].prepared:
            self._begin("prepare", path)
            self.worktrees[path].prepared = True
        self.after("worktree")
        return path

    def prove(self, pool, github_host, *, afresh=False):
        self._raise_if_set("prove")
        return Proof("nothing", self.ways_to_login)

    def was_probed_within(self, pool, seconds):
        """Nothing is probed ahead, so each start meets what the probe finds as late as it can."""
        return True

    def watch_start(self, pool_name, window, seconds):
        return None

    def read_screen(self, pool_name, window):
        return self.screen

    def open(self, pool_name, pool, window, worktree, *, agent, url, token, resume, guard=None):
        self._begin("open", agent)
        if worktree not in self.worktrees:
            raise Refusal(Kind.COMMAND_FAILED, f"There is no folder {worktree}.", "Look at the pool's checkout.")
        assert agent == f"{pool_name}/{window}"
        assert not any(other.name == agent for other in self.open_agents()), f"a second window for {agent}"
        assert not any(other.cwd == worktree for other in self.open_agents()), f"a second agent in {worktree}"
        if agent not in self.agents:
            self.agents[agent] = PoolAgent(self._tmux, agent)
            self.agents[agent].target = self.target(pool_name, window)
            self._tmux.agents.append(self.agents[agent])
        self._on_token(agent, token)
        self.agents[agent].start(self.worktrees[worktree], token, resume)
        self.at_launch(self.agents[agent])
        self.after("open")

    def require_multiplexer(self):
        self._raise_if_set("require_multiplexer")

    def is_open(self, pool_name, window):
        return any(agent.name == f"{pool_name}/{window}" for agent in self.open_agents())

    def list_revived(self, pool_name):
        return [name.partition("/")[2] for name in self.revived if name.startswith(f"{pool_name}/")]

    def close_revived(self, pool_name, window):
        self.revived.remove(f"{pool_name}/{window}")

    def opened(self, pool_name, pool):
        own = (agent for agent in self.open_agents() if agent.name.startswith(f"{pool_name}/"))
        return {agent.name.partition("/")[2]: agent.cwd for agent in own}

    def target(self, pool_name, window):
        return f"={pool_name}:={window}"

    def close(self, pool_name, window):
        self._begin("close", f"{pool_name}/{window}")
        if agent := self.agents.get(f"{pool_name}/{window}"):
            agent.is_open = False
        self.after("close")

    def save_file(self, worktree, name, content):
        self._raise_if_set("save_file")
        self.worktrees[worktree].files[name] = content

    def save_branch(self, worktree):
        self.calls.append(("save_branch", worktree))

    def remove(self, worktree, published=()):
        self._begin("remove", worktree)
        assert worktree not in self.checkouts
        assert not any(agent.cwd == worktree for agent in self.open_agents()), f"an agent still runs in {worktree}"
        if (found := self.worktrees.get(worktree)) and (found.dirty or found.unpushed):
            return "it has uncommitted changes" if found.dirty else "it has commits that are not pushed"
        self.worktrees.pop(worktree, None)
        self.after("remove")
        return None

    def progress(self, worktree):
        self._raise_if_set("progress")
        if not (found := self.worktrees.get(worktree)):
            raise Refusal(Kind.COMMAND_FAILED, f"There is no folder {worktree}.", "Look at the pool's checkout.")
        return found.commits, found.dirty

    def attach(self, pool_name, window=None):
        return f"tmux attach -t {pool_name}{f':{window}' if window else ''}"

    def _begin(self, method, subject):
        self.calls.append((method, subject))
        self._raise_if_set(method)

    def _raise_if_set(self, method):
        if method in self.faults:
            raise self.faults[method]


def memory_workspace(windows):
    """A `Workspace` that knows these worktrees, and asks git about any other folder."""

    class MemoryWorkspace(Workspace):
        def remotes(self, cwd):
            return [found.repo] if (found := windows.worktrees.get(cwd)) else super().remotes(cwd)

        def is_dirty(self, cwd, *paths):
            return found.dirty if (found := windows.worktrees.get(cwd)) else super().is_dirty(cwd, *paths)

        def has_commit(self, cwd, sha):
            return sha in found.made if (found := windows.worktrees.get(cwd)) else super().has_commit(cwd, sha)

        def made_commit(self, cwd, sha):
            return sha in found.made if (found := windows.worktrees.get(cwd)) else super().made_commit(cwd, sha)

    return MemoryWorkspace
