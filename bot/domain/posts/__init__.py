"""What Coordinator posts on GitHub, the seal on it, and the commands that approvers post."""
