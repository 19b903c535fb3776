"""From an order export to rules that hold, and a report for the shop's owner.

python examples/shop_rules.py [ORDERS ...]
"""

import sys

import goeswith as gw

data = gw.read(sys.argv[1:]) if sys.argv[1:] else gw.datasets.shop()
print(data, data.notes)

# The curated view: no thresholds, and every rule checked on the newest fifth of the orders.
findings = gw.discover(data, top=10)
print(findings.select("antecedent", "consequent", "test_confidence", "adjusted_lift", "kind", "value"))

# The complete view: every rule past thresholds of your own, recounted on orders that it was not found in.
train, test = gw.split(data, by="time" if data.has("time") else "basket")
rules = gw.rules(train, min_support=0.01, min_confidence=0.5)
print(gw.validate(rules, test).select("antecedent", "consequent", "confidence", "test_confidence", "test_low"))

print("Wrote", gw.report(data, "report.html"))
