"""Runs the formatters' checks, clang-tidy and mypy."""
