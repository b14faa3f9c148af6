"""What each agent program's screen and files mean."""
