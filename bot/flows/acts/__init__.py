"""An owner's acts: the one table of them, and the door through which comments reach it."""
