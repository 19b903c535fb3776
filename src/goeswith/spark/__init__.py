"""goeswith's own kernels on Spark DataFrames, for data that outgrows one machine."""

from goeswith.core.errors import import_extra

import_extra("pyspark", "spark")
import_extra("pyarrow", "spark")

from goeswith.spark.cluster import session  # noqa: E402
from goeswith.spark.mining import itemsets, rules, validate  # noqa: E402
from goeswith.spark.models import fit, recommend  # noqa: E402
from goeswith.spark.pair_counts import pairs  # noqa: E402

__all__ = ["fit", "itemsets", "pairs", "recommend", "rules", "session", "validate"]
