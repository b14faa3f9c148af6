"""What a pool does on its machine: a worktree for each handoff, and a window with an agent that is wired for it."""
