"""Prepares the host: packages, third-party sources and the C library."""
