"""The rules worth acting on, found with no thresholds to guess.

`search` proposes rules from the earlier baskets, `evidence` tests them on the later ones, and `curation` chooses among
those that hold. `findings` joins the three.
"""

from goeswith.mining.discovery.findings import Discovery, discover, investigate

__all__ = ["Discovery", "discover", "investigate"]
