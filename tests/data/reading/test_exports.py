"""One invented bakery, as each program exports it."""

import csv
import io
from datetime import datetime

import pytest

import goeswith as gw

BASKETS = [{"Rye", "Jam, fig"}, {"Rye", "Bun", "Jam, fig"}, {"Bun"}]
SKUS = {"Rye": "01", "Jam, fig": "NA", "Bun": ""}
PRICES = {"Rye": 3.5, "Jam, fig": 6.0, "Bun": 1.25}
# Order 4 is cancelled or refunded, and order 3 is a guest's.
LINES = [
    (n, place, item)
    for n, items in enumerate([*BASKETS, {"Rye", "Bun"}], 1)
    for place, item in enumerate(sorted(items))
]


def export(header, cells):
    text = io.StringIO()
    writer = csv.DictWriter(text, header.split("|"))
    writer.writeheader()
    writer.writerows(cells(*line) for line in LINES)
    return text.getvalue()


def email(order):
    return "" if order == 3 else f"p{order}@example.com"


def shopify(order, place, item):
    line = {"Name": f"#{order}", "Lineitem quantity": 2, "Lineitem name": item, "Lineitem price": PRICES[item]}
    line |= {"Lineitem sku": SKUS[item], "Created at": f"2025-05-0{order} 08:00:00 +0200"}
    first = {"Email": email(order), "Financial Status": "paid", "Total": 99, "Tags": "vip", "Notes": 'Ring,\n"twice"'}
    first |= {"Cancelled at": "2025-05-09 10:00:00 +0200" if order == 4 else "", "Id": 900 + order}
    return line if place else line | first


def square(order, place, item):
    sign = -1 if order == 4 else 1
    money = f"{'-' if order == 4 else ''}${2 * PRICES[item]:.2f}"
    line = {"Date": f"2025-05-0{order}", "Time": "06:00:00", "Category": "None", "Item": item, "Qty": 2.0 * sign}
    line |= {"SKU": SKUS[item], "Gross Sales": "$99.00", "Net Sales": money, "Transaction ID": f"t{order}", "Count": 7}
    return line | {"Event Type": "Refund" if order == 4 else "Payment", "Customer ID": email(order), "Unit": "ea"}


def woocommerce(order, place, item):
    line = {"Order Number": order, "Order Status": "Cancelled" if order == 4 else "Completed", "SKU": SKUS[item]}
    line |= {"Order Date": f"2025-05-0{order} 06:00", "Email (Billing)": email(order), "Item #": place + 1}
    return line | {"Item Name": item, "Quantity (- Refund)": 2, "Item Cost": PRICES[item], "Order Total Amount": 99}


HEADERS = {
    shopify: "Name|Email|Financial Status|Paid at|Fulfillment Status|Currency|Subtotal|Total|Created at|"
    "Lineitem quantity|Lineitem name|Lineitem price|Lineitem compare at price|Lineitem sku|Billing Name|Notes|"
    "Cancelled at|Refunded Amount|Vendor|Id|Tags|Source|Receipt Number",
    square: "Date|Time|Time Zone|Category|Item|Qty|Price Point Name|SKU|Modifiers Applied|Gross Sales|Discounts|"
    "Net Sales|Tax|Transaction ID|Payment ID|Notes|Event Type|Location|Customer ID|Customer Name|Unit|Count",
    woocommerce: "Order Number|Order Status|Order Date|Customer Note|First Name (Billing)|Email (Billing)|"
    "Order Total Amount|SKU|Item #|Item Name|Quantity (- Refund)|Item Cost|Coupon Code",
}


@pytest.mark.parametrize("program", HEADERS)
def test_an_export_gives_its_purchases(file, program):
    data = gw.read(file(export(HEADERS[program], program)))
    rows = data.rows
    assert [set(names) for names in rows.group_by("basket", maintain_order=True).agg("name")["name"]] == BASKETS
    assert set(rows["item"]) == {"01", "NA", "Bun"}
    assert dict(rows.select("name", "price").rows()) == PRICES
    assert rows["time"].unique().sort().to_list() == [datetime(2025, 5, day, 6) for day in (1, 2, 3)]
    assert rows["user"].to_list() == [email(1)] * 2 + [email(2)] * 3 + [None]
    assert data.n_users == 2 and not data.has("category")
    assert data.notes == {"refund" if program is square else "cancelled order": 2}


@pytest.mark.parametrize(
    "name", ["clean", "shopify", "square", "woocommerce", "spreadsheet_eu", "basket_lines", "onehot"]
)
def test_the_sample_exports(real_data, name):
    if not (path := real_data.parent / "exports" / f"{name}.csv").exists():
        pytest.skip("there are no exports beside the real data")
    data = gw.read(path, {"basket_lines": "baskets", "onehot": "onehot"}.get(name, "rows"))
    assert (data.n_baskets, data.n_items, len(data)) == (4, 4, 8)


def test_online_retail(real_data):
    data = gw.read(real_data / "online_retail.csv.gz")
    assert (data.n_baskets, data.n_items) == (20_728, 3_941)
    assert len(data) + data.notes["item repeated in its basket"] == 531_285
    assert len(data) + sum(data.notes.values()) == 541_909
