"""Generates C headers from the error lists and the capability description under if/."""
