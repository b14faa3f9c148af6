"""`python -m bot` is the `coordinator` command."""

from bot.cli.main import main

raise SystemExit(main())
