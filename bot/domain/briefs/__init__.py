"""A brief: its fields, how an issue fills them, and the words that are typed into a pane."""
