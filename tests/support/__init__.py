"""Helpers that the tests share. They need only the standard library and pytest."""
