"""Markdown as GitHub reads it, with the place of everything in the source, in time proportional to its size."""
