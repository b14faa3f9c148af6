"""Running commands, and reading files and processes, on this machine or over ssh."""
