"""What Coordinator writes on GitHub, and the one path by which it gets there."""
