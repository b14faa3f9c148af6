"""The steps of a handoff once it exists: an agent's reports, an owner's commands, pull requests and verification."""
