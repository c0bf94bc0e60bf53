"""Flounder: turns an interface description (NAME.if) into C stubs."""
