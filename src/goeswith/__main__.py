"""Run the command line with ``python -m goeswith``."""

import sys

from goeswith.cli import main

sys.exit(main())
