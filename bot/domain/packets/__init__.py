"""Packets: their fields, and the rules of a chain of them."""
