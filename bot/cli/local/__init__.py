"""The commands that are not operations of the service. They work on this host: its files, its store and its panes."""
