"""Finding an agent by its name or pane, and fingerprinting the files on its machine."""
