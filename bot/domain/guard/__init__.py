"""What a confined agent may do on GitHub: the rules, and the parsers that turn its requests into acts to judge."""
