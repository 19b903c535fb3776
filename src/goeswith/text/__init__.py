"""From raw text to baskets of names, found by a list or by an entity model."""

from goeswith.text.documents import mentions, read
from goeswith.text.model import DEFAULT_MODEL

__all__ = ["DEFAULT_MODEL", "mentions", "read"]
