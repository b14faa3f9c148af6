"""The parts that run on a pool's machine, through `hosts.python.call_on`. They import only the standard library."""
