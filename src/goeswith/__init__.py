"""What goes with what: association rules, co-occurrence, recommenders and tagging, checked on held-out data.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that a command pays only for what
it runs.
"""

import lazy_loader

import goeswith.core.fork  # noqa: F401  It must be there before a fork, to notice one.

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
