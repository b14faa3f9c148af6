"""What the service does by itself: its threads, the worker and its jobs, polling, watching panes, and expiry."""
