"""Other people's text: what of it is visible, what is secret, and how it is quoted."""
