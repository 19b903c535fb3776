"""What is known about column headings: the usual ones for each role, and those of particular exports.

Besides the roles of a `Dataset`, a heading may be one of these:

- ``label``: an item that may be its id or its name. Beside a column of ids, it is the name.
- ``clock``: the time of day, where the date has its own column.
- ``total``: the money for the whole line, from which the unit price follows.
- ``status``: a word for what became of the order or the line.
- ``cancelled``: filled in only for a cancelled order.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

# For each role, groups of headings from the surest to the least sure. Two headings of one group are equally likely.
USUAL: Mapping[str, tuple[str, ...]] = {
    "basket": (
        "basket, basket id, order id, transaction id, txn id, invoice id, receipt id, "
        "doc, doc id, document, document id",
        "order, order number, invoice, invoice number, transaction, transaction number, receipt, receipt number, "
        "bill, bill number, bill id, ticket, ticket number, ticket id, sale id, sales order, sales order number, "
        "order reference, order ref, basket number, cart, cart id, purchase id, tid, trans id, check number, "
        "bestellung, bestellnummer, rechnungsnummer, commande, numero de commande, pedido, ordine",
        "session, session id, visit id, playlist, playlist id, pmid, paper, paper id",
    ),
    "user": (
        "user, user id, customer id, client id, member id, account id, buyer id, shopper id, visitor id, uid, cust id, "
        "customer number, member number, customer code, household id, reviewer id, kundennummer",
        "customer, client, member, buyer, shopper, viewer, household, user name, kunde, cliente, klant",
        "email, customer email, email address, buyer email, billing email",
        "customer name",
    ),
    "item": (
        "item id, product id, movie id, film id, book id, track id, song id, article id, tag id, entity id, iid, "
        "sku, item sku, product sku, sku id, stock code, product code, item code, product number, article number, "
        "artikelnummer",
        "variant sku, variant id, asin, isbn, barcode, ean, upc, gtin, plu",
    ),
    "label": (
        "item, items, product, products, movie, film, book, track, song, tag, tags, entity, term, artikel, produkt, "
        "produit, producto, prodotto",
        "article, keyword, labels",
    ),
    "name": (
        "item name, product name, movie name, article name, item title, product title, movie title, book title, "
        "track name, artikelname, produktname",
        "item description, product description",
        "title",
        "description, bezeichnung",
        "name",
    ),
    "category": (
        "category, item category, product category, category name, kategorie, categorie, categoria",
        "product type, item type, product group, genre, genres, entity type",
        "aisle, level 2",
        "department, level 1",
        "category id",
    ),
    "rating": ("rating, ratings, user rating, book rating, stars, star rating, bewertung", "score"),
    "time": (
        "timestamp, date time, order time stamp, order date time, unix time, event time",
        "order date, invoice date, transaction date, purchase date, sale date, ordered at, purchased at, rated at, "
        "bestelldatum",
        "date, datum, fecha",
        "created at, created, date created",
    ),
    "clock": ("time, order time, transaction time, invoice time, purchase time, uhrzeit, zeit, heure, hora",),
    "quantity": (
        "quantity, qty, item quantity, quantity ordered, order quantity, order qty, quantity sold, qty sold, "
        "quantity purchased, units sold, menge, anzahl, quantite, cantidad, quantita, aantal",
        "units",
    ),
    "price": (
        "unit price, price each, price per unit, item price, product price, einzelpreis, prix unitaire",
        "price, preis, prix, precio, prezzo, prijs",
    ),
    "total": ("line total, line amount, net sales", "gross sales", "total price, sales, revenue", "total", "amount"),
    "status": ("order status, bestellstatus", "financial status", "status", "payment status"),
    "cancelled": ("cancelled at, canceled at",),
}

# What a status may say of a row that is not a purchase, and the reason under which it is counted.
NOT_PURCHASES: Mapping[str, str] = {
    "cancelled order": "cancelled, canceled, wc-cancelled, void, voided, storniert, annulee, cancelado",
    "refund": "refund, refunded, wc-refunded, return, returned, erstattet, rembourse, remboursee",
    "failed or draft order": "failed, wc-failed, expired, trash, draft, checkout-draft, wc-checkout-draft",
}


class Export(NamedTuple):
    """A program's export. A header that has all its ``marks`` is read by its ``roles`` alone."""

    name: str
    marks: tuple[str, ...]
    roles: Mapping[str, tuple[str, ...]]
    """For each role, the headings that may hold it. The first one present is taken."""


EXPORTS = (
    Export(
        "Shopify",
        marks=("Name", "Lineitem name"),
        roles={
            "basket": ("Name",),
            "user": ("Email",),
            "item": ("Lineitem sku",),
            "name": ("Lineitem name",),
            "time": ("Created at",),
            "quantity": ("Lineitem quantity",),
            "price": ("Lineitem price",),
            "status": ("Financial Status",),
            "cancelled": ("Cancelled at",),
        },
    ),
    Export(
        "Square",
        marks=("Transaction ID", "Item", "Price Point Name"),
        roles={
            "basket": ("Transaction ID",),
            "user": ("Customer ID",),
            "item": ("SKU",),
            "name": ("Item",),
            "category": ("Category",),
            "time": ("Date",),
            "clock": ("Time",),
            "quantity": ("Qty",),
            "total": ("Net Sales", "Gross Sales"),
            "status": ("Event Type",),
        },
    ),
    Export(
        "WooCommerce",
        marks=("Item #", "Item Name"),
        roles={
            "basket": ("Order Number", "Order ID"),
            "user": ("Email (Billing)", "Customer User ID", "Customer User Email"),
            "item": ("SKU",),
            "name": ("Item Name",),
            "category": ("Category",),
            "time": ("Order Date",),
            "quantity": ("Quantity (- Refund)", "Quantity"),
            "price": ("Item Cost",),
            "status": ("Order Status",),
        },
    ),
    Export(
        "Amazon",
        marks=("amazon-order-id", "sku"),
        roles={
            "basket": ("amazon-order-id",),
            "item": ("sku",),
            "name": ("product-name",),
            "time": ("purchase-date",),
            "quantity": ("quantity",),
            "total": ("item-price",),
            "status": ("item-status", "order-status"),
        },
    ),
)


@lru_cache(maxsize=4096)
def key_of(heading: str) -> str:
    """A heading without its case, accents, spaces and punctuation, so that its spellings compare equal."""
    plain = unicodedata.normalize("NFKD", heading[:200].casefold()).replace("#", "number")
    return re.sub(r"(?<=.)(no|nr|num|nbr)$", "number", "".join(filter(str.isalnum, plain)))


def keys_in(headings: str) -> frozenset[str]:
    return frozenset(map(key_of, headings.split(",")))
