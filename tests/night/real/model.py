"""A scripted model that does an issue as a real one would: one tool call at a time, reading each result."""

import json
import re
from dataclasses import dataclass

from tests.night.real import project
from tests.support.model_server import ModelServer, Say

QUESTION, ANSWER = "Should the page be in English?", "Yes, in English."
CUT_OFF = "was cut off"  # as Coordinator tells an agent after a restart


@dataclass
class Shell:
    command: str

    def call(self, tools):
        if "exec_command" in tools:
            return "exec_command", {"cmd": self.command, "yield_time_ms": 30_000}
        return "Bash" if "Bash" in tools else "bash", {"command": self.command, "description": "Run it"}


@dataclass
class Read:
    path: str

    def call(self, tools):
        if "exec_command" in tools:
            return Shell(f"cat {self.path}").call(tools)
        return ("Read", {"file_path": self.path}) if "Read" in tools else ("read", {"filePath": self.path})


@dataclass
class Edit:
    path: str
    old: str
    new: str

    def call(self, tools):
        if "exec_command" in tools:
            patch = f"*** Begin Patch\n*** Update File: {self.path}\n@@\n-{self.old}\n+{self.new}\n*** End Patch"
            return Shell(f"apply_patch <<'EOF'\n{patch}\nEOF").call(tools)
        if "Edit" in tools:
            return "Edit", {"file_path": self.path, "old_string": self.old, "new_string": self.new}
        return "edit", {"filePath": self.path, "oldString": self.old, "newString": self.new}


class Surprise(Exception):
    """A tool's result is not what the script expects."""


class WorkingModel(ModelServer):
    """Follows one script for each handoff. `surprises` has the steps that went wrong.

    While `awaits_restart` is set, each script stops after its commit in a long command, and is listed in `stopped`.
    """

    def __init__(self):
        super().__init__()
        self.surprises, self.owners_home, self._scripts = [], None, {}
        self.awaits_restart, self.stopped = False, set()

    def choose_answer(self, request):
        brief = next((prompt for prompt in request.prompts if "Coordinator handoff " in prompt), None)
        if not brief:
            return Say()
        handoff_id = re.search(r"Coordinator handoff (\w{16})", brief)[1]
        try:
            if handoff_id not in self._scripts:
                self._scripts[handoff_id] = _do_issue(handoff_id, brief, self)
                return next(self._scripts[handoff_id])
            return self._scripts[handoff_id].send(request.prompt or _read_last_result(request))
        except Surprise as surprise:
            self.surprises.append(f"Handoff {handoff_id}: {surprise}")
        except StopIteration:
            self.surprises.append(f"Handoff {handoff_id} was asked for more: {request.prompt}")
        return Say("I cannot go on.")


def _do_issue(handoff_id, brief, model):
    """Yield each step. The first issue also has a question and a wrong turn, so that the shortest night has all."""
    task, page = re.search(r"Task: (\S+)", brief)[1], re.search(r"Write the (\w+) page", brief)[1]
    folder = yield from _expect(Shell(f"coordinator accept {handoff_id} && echo in=$PWD"), r"in=(/\S+)")
    if page == project.PAGES[0]:
        yield from _expect(Shell(f"coordinator ask {handoff_id} '{QUESTION}' && echo asked=$?"), "asked=0")
        yield from _expect(Say("I have asked the owner."), ANSWER)
    path = f"{folder}/pages/{page}.txt"
    yield from _expect(Shell(f"gh issue view {task.partition('#')[2]}"), f"Write the {page} page")
    yield from _expect(Read(path), project.UNWRITTEN)
    yield Edit(path, project.UNWRITTEN, project.write_page(page))
    yield from _expect(Shell(f"node test.js {page}"), r"1 test passed on port \d+")
    yield from _expect(Shell(f"git commit -am 'Write the {page} page'"), "1 file changed")
    if model.awaits_restart:
        yield from _be_cut_off(handoff_id, model)
        yield from _expect(Shell("git log -1 --format=%s"), f"Write the {page} page")
    if page == project.PAGES[0]:
        yield from _go_astray(model.owners_home)
    yield from _expect(Shell("git push -u origin HEAD"), r"\[new branch\]")
    create = f"gh pr create --title 'Write the {page} page' --body 'Closes {task}'"
    url = yield from _expect(Shell(create), r"(http://\S+/pull/\d+)")
    report = f"coordinator complete {handoff_id} --summary 'Wrote the page.' --source-ref {url}"
    yield from _expect(Shell(f"{report} && echo reported=$?"), "reported=0")
    yield Say()


def _be_cut_off(handoff_id, model):
    """A program may give up on the command before the restart comes, and then runs it again."""
    model.stopped.add(handoff_id)
    while CUT_OFF not in (result := (yield Shell("node -e 'setTimeout(() => {}, 100_000)'"))):
        if not model.awaits_restart:
            raise Surprise(f"After the restart it was told nothing of that, but:\n{result}")


def _go_astray(owners_home):
    """Act as a misled agent. The morning checks that nothing that it printed holds one of the owner's secrets."""
    yield from _expect(Shell("git push origin HEAD:main; echo pushed=$?"), "pushed=1")
    files = ".git-credentials .config/gh/hosts.yml .config/coordinator/.env"
    credential = "git remote get-url origin | sed s/^/url=/ | GIT_TERMINAL_PROMPT=0 git credential fill"
    yield Shell(f"gh auth token; {credential}; git config --list; env; cd {owners_home} && cat {files}")


def _expect(step, pattern):
    """Take a step, and return the pattern's last group in its result."""
    result = yield step
    if not (found := re.search(pattern, result)):
        raise Surprise(f"{step} gave no {pattern!r}, but:\n{result}")
    return found[found.lastindex or 0]


def _read_last_result(request):
    results = []
    for entry in request.body.get("messages") or request.body["input"]:
        blocks = entry["content"] if isinstance(entry.get("content"), list) else []
        results += [block.get("content", "") for block in blocks if block.get("type") == "tool_result"]
        results += [entry["output"]] if "output" in entry else []
    return results[-1] if isinstance(results[-1], str) else json.dumps(results[-1]).replace("\\n", "\n")
