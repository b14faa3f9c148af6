"""`python -m bot.guard SETTINGS`."""

from bot.guard.start import main

main()
