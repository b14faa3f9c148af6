"""Handover notes and packets, as files and as attachments to a brief."""
