"""The manual leads nowhere that does not exist."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def definitions(scope):
    """The functions, classes and constants of a module or class, by name."""
    found = {}
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            found[ast.unparse(node.target)] = node
        elif isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])] = node
    return found


def exists(path, name):
    file = ROOT / "bot" / path
    if not name or not file.exists():
        return file.exists()
    scope = ast.parse(file.read_text())
    return all(scope := definitions(scope).get(part) for part in name.split("."))


def test_the_architecture_names_files_and_functions_that_exist():
    named = re.findall(r"`(?!bot/|tests/)([\w/]+(?:\.py|/))(?::([\w.]+))?`", ARCHITECTURE)
    assert any(name for _, name in named)
    assert [f"{path}:{name}" for path, name in named if not exists(path, name)] == []


def test_the_architecture_shows_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    enforced = [[layer.replace("bot.", "") for layer in each["layers"]] for each in contracts if "layers" in each]
    drawings = re.findall(r"```text\n(.*?)```", ARCHITECTURE, re.DOTALL)
    assert [[line.split("  ")[0] for line in drawing.splitlines()] for drawing in drawings] == enforced
