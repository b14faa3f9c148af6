"""What people and CI do on the local GitHub. Each module adds its acts to those of the one before."""

from bot.sandbox.github.acts.checks import Acts

__all__ = ["Acts"]
