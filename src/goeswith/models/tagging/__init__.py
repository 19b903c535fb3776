"""Models that suggest a document's tags from its links."""
