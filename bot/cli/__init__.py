"""The command line: parse, call one operation, print. `local` has the commands that call none."""
