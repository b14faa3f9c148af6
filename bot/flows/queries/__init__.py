"""Answers to `status`, `list`, `agents`, `context`, `search` and `await`, and the data of the dashboard's pages."""
