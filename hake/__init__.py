"""Hake turns Hakefiles into one Ninja file."""
