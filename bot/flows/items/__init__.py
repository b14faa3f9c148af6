"""Reading an issue or pull request, recording its label events, and following it when it moves."""
