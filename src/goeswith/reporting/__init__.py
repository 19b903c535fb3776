"""The report: one web page of what goes with what."""
