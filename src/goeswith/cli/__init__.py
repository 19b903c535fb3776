"""The command line."""

from goeswith.cli.app import main

__all__ = ["main"]
