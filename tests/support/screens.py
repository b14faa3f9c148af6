"""What the agents' screens are made of, for making hostile ones."""

from bot.terminals.protocol import Screen

PIECES = [
    *("\n", "\n  ", "\r", " ", "\xa0", "\t", "\x00", "\u2028", "\ud800", "漢", "·", "…"),
    *("\x1b", "\x1b[", "\x1b]8;;", "\x1b[0m", "\x1b[2m", "\x1b[7m", "\x1b[38;5m", "\x1b[48;2;1;2;3m", "\x1b[38:2m"),
    *("\n────\n", "\n▔▔", "\n╌╌", "\n❯", "\n› ", "\n!", "\n● ", "\n• ", "\n■ ", "\n∷ ", "\n✻ ", "\n  ⎿  "),
    *("\n  ┃", "\n  ┃\n  ┃\n  ┃\n  ┃  Build · m", "\n  ╹▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀\n", "▣", "△ ", "  esc", "commands"),
    *("\n  1. Yes\n  2. No", "esc to interrupt", "? for shortcuts", "API Error", "usage limit", "resets 7pm"),
]
FLOODS = [
    *("\n", " ", "x", "x\n", "─", "─\n", "∷ x\n", "  ⎿\n", "  ╹▀\n", "  ┃\n", "  1. x\n", "  esc", "(1 ", "a limit "),
    *("hit your ", "resets ", " | ", " · /", "\x1b", "\x1b[", "\x1b]", "\x1b[1;", "\x1b[2mx", "1;", "\x1b "),
]
_FRAMES = {
    "claude": "∷ API Error {}\n────\n❯ \n────\n  ? for shortcuts",
    "codex": "■ {}\n────\n› Ask Codex to do anything\n────\n  ? for shortcuts",
    "opencode": f"  ┃  {{}}\n\n  ┃\n  ┃\n  ┃\n  ┃  Build · m\n  ╹{'▀' * 1990}\n   ctrl+p commands",
}


def flooded(flood, size):
    """For each harness, `size` characters of it above a real prompt and in the title: in one row, and in long rows."""
    row = flood * (1900 // len(flood))
    for text in (flood * (size // len(flood)), "\x1b[" + flood * (size // len(flood)), f"{row}\n  " * (size // 1900)):
        for harness, frame in _FRAMES.items():
            yield harness, Screen(frame.format(text), text)
