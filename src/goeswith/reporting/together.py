"""The page's "bought together" lists: a few partners for every item."""

from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from goeswith.counts.product import NONE
from goeswith.mining.discovery import Discovery
from goeswith.mining.discovery.evidence import weigh
from goeswith.mining.discovery.findings import FALSE_DISCOVERY_RATE
from goeswith.mining.discovery.period import Period
from goeswith.mining.discovery.search import partners
from goeswith.reporting.wording import shortened

_PARTNERS, _DOUBTFUL_PARTNERS = 5, 3
# The lists get this much of the page's 5 MB, of which an item takes its labels and at most this much more.
_BYTES, _BYTES_PER_ITEM = 3_800_000, 130


def bought_together(discovery: Discovery) -> list[list[Any]]:
    """For as many items as fit in the page, the commonest first: ``[name, id, baskets, partners]``.

    A partner is ``[position in the list, shared baskets, usual share in thousandths, whether it is beyond chance]``.
    Partners that could be chance are given only for an item that has no others.
    """
    data = discovery.data
    period = Period.of(data, np.ones(data.n_baskets, np.bool_), ~discovery.fees)
    counts = period.by_item.row_sizes()
    items = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _BYTES // _BYTES_PER_ITEM)]
    labels = [
        [shortened(name), "" if name == str(item) else shortened(str(item))]
        for name, item in zip(data.item_names()[items], data.ids("item").take(items), strict=True)
    ]
    items = items[np.cumsum([len(htmlsafe_json_dumps(label)) + _BYTES_PER_ITEM for label in labels]) <= _BYTES]

    period = period.only(items)
    best = partners(period, _PARTNERS, least_count=2, bar=0.0).columns
    owners, places = np.nonzero(best != NONE)
    others = best[owners, places]
    evidence = weigh(period, np.column_stack([owners, owners, others]).astype(np.int32))
    sure = evidence.p_value * len(items) <= FALSE_DISCOVERY_RATE / _PARTNERS
    shown = sure | ((places < _DOUBTFUL_PARTNERS) & ~np.isin(owners, owners[sure]))
    usual = np.ceil(1000 * evidence.expected / evidence.antecedent_count).astype(np.int64)

    listed: list[list[Any]] = [
        [*label, count, []] for label, count in zip(labels, counts[items].tolist(), strict=False)
    ]
    for owner, *partner in np.column_stack([owners, others, evidence.both, usual, sure])[shown].tolist():
        listed[owner][-1].append(partner)
    return listed
