"""The guard: a process beside a confined agent, which passes on to GitHub what that agent's brief allows."""
