"""Datasets: reading, column roles, splits and samples."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["datasets"])
