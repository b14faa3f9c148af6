"""The repository on GitHub, reached as the owner's git reaches it: over HTTPS, or by a command such as ssh.

The agent's git always speaks HTTP, in which each request stands alone. Both kinds of remote offer that form.
"""
