"""Starting and stopping agents: a pool's windows and worktrees, and the agent of a handoff that was cancelled."""
