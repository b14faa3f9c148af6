"""Whether work is proven: its pull requests, their checks, and what the agent did besides."""
