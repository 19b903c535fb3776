"""mlxtend's frequent-pattern functions, with its signatures and pandas results, on goeswith's miner."""

from goeswith.core.errors import import_extra

import_extra("pandas", "mlxtend")

from goeswith.mlxtend.encoder import TransactionEncoder  # noqa: E402
from goeswith.mlxtend.patterns import apriori, fpgrowth, fpmax, hmine  # noqa: E402
from goeswith.mlxtend.rules import association_rules  # noqa: E402

__all__ = ["TransactionEncoder", "apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]
