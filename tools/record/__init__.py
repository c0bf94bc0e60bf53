"""Keeps the record of guest instruction counts, and the figures that documents take from it."""
