"""Generates the API reference with Doxygen."""
