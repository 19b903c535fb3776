import re

import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.data.films import films
from goeswith.data.shop import shop
from goeswith.mining.discovery import investigate
from goeswith.reporting.wording import percent, roughly

HOSTILE = "</script><b>"
LONG = "Unbroken" * 40


@pytest.fixture(scope="module")
def orders():
    """The sample shop, with awkward names, and ids that would be easy to spot if they leaked."""
    names = {
        "Pour-over dripper": HOSTILE,
        "Fountain pen": LONG,
        "Matcha powder": "<img src=x onerror=alert(1)> {{ 7*7 }}",
    }
    rows = shop(4_000).rows.with_columns(
        pl.col("name").replace(names),
        pl.col("category").replace({"Tea": f"{HOSTILE} tea"}),
        user=pl.format("secret{}@example.com", "user"),
        basket=pl.format("secret-order-{}", "basket"),
    )
    return gw.read(pl.concat([rows, rows.head(3).with_columns(quantity=-1.0)]))


@pytest.fixture(scope="module")
def report(orders, tmp_path_factory):
    return gw.report(orders, tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture
def page(browser, report):
    """The report in Chromium. It must ask for nothing but itself, and raise no error or dialog."""
    page, trouble = browser.new_page(), []
    page.on("request", lambda request: request.url == report.as_uri() or trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.dismiss()))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not trouble


def text_of(path):
    visible = re.sub(r"<(script|style).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]+>", "", visible).split())


def test_it_opens_with_the_findings_in_sentences(page, orders):
    rule = gw.discover(orders).filter(pl.col("antecedent").list.contains("dripper")).row(0, named=True)
    count = rule["test_antecedent_count"]
    assert (
        f"Of {count} later orders with {HOSTILE}, {rule['test_confidence']:.0%} also had Filter papers, pack of 100; "
        f"orders of that size usually have it {rule['test_expected'] / count:.0%} of the time."
    ) in page.inner_text("section:first-child")
    sections = page.eval_on_selector_all("section", "sections => sections.map(section => section.id)")
    assert sections == ["findings", "together", "network", "check", "recommenders", "categories", "read"]


def test_names_stay_text_and_can_be_searched(page, orders):
    page.fill("#search", HOSTILE.upper())
    baskets = orders.rows.filter(item="dripper")["basket"]
    shared = orders.rows.filter(pl.col("basket").is_in(baskets.implode()), item="filter-papers").height
    assert page.locator("#partners h3").all_inner_texts() == [f"{HOSTILE}\ndripper · {len(baskets)} orders"]
    assert page.locator("#partners td").all_inner_texts()[:2] == [
        "Filter papers, pack of 100",
        f"{shared / len(baskets):.0%}",
    ]
    assert HOSTILE in page.text_content("#network svg") and HOSTILE in page.text_content("#categories svg")
    assert page.locator("img, #partners b, svg b, h3 b").count() == 0
    page.fill("#search", "no such thing")
    assert page.inner_text("#matches") == "Nothing matches."


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 700})
    page.fill("#search", "unbroken")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_it_names_no_customer_and_links_to_nothing(report, orders):
    html = report.read_text(encoding="utf-8")
    assert "secret" not in html and "http" not in html
    assert orders.notes and all(reason in text_of(report) for reason in orders.notes)
    assert all(model in text_of(report) for model in ("Popular", "BuyAgain", "ItemKNN", "RP3beta"))


def test_ratings_get_their_own_words_errors_and_calibration(tmp_path):
    text = text_of(gw.report(films(200), tmp_path / "films.html"))
    assert "rate it at least 4" in text and "Liked together" in text and "order" not in text
    assert all(words in text for words in ("RMSE", "RatingKNN", "Biases", "RandomRating", "Mean rating given"))


@pytest.mark.parametrize(
    "data",
    [
        [["tea"]],
        [["Postage"]] * 3,
        shop(1),
        shop(12),
        pl.DataFrame({"user": [1], "item": ["a"], "rating": [3], "category": ["x"]}),
    ],
)
def test_thin_data_is_told_so(data, tmp_path):
    assert "too thin" in text_of(gw.report(data, tmp_path / "thin.html"))


def test_a_pair_that_few_later_orders_cannot_confirm_is_only_a_lead(tmp_path):
    filler = [[f"n{number % 7}", f"m{number % 11}"] for number in range(100)]
    baskets = [["tea", "scone"]] * 12 + filler + [["tea", "scone"], ["tea", "n1"], ["scone", "m1"]]
    rows = [
        (number, item, np.datetime64("2025-01-01") + number) for number, basket in enumerate(baskets) for item in basket
    ]
    basket, item, time = map(np.array, zip(*rows, strict=True))
    data = gw.read(pl.DataFrame({"basket": basket, "item": item, "time": time}))
    assert investigate(data).findings.is_empty()
    assert "not confirmed" in text_of(gw.report(data, tmp_path / "cafe.html"))


def test_a_huge_catalogue_with_long_names_stays_under_5_mb(tmp_path):
    item = np.tile(np.arange(12_000), 3)
    rows = pl.DataFrame({"basket": np.arange(len(item)) // 6, "item": item})
    path = gw.report(rows.with_columns(name=pl.format("{} {}", pl.lit("茶<" * 40), "item")), tmp_path / "big.html")
    assert 3e6 < path.stat().st_size < 5e6 and "To keep this page small" in text_of(path)


@pytest.mark.parametrize(
    ("name", "message"), [("orders.csv", "ends in .html"), ("missing/page.html", "does not exist")]
)
def test_a_bad_path_is_refused(name, message, tmp_path):
    with pytest.raises(gw.InputError, match=message):
        gw.report([["tea"]], tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_numbers_are_rounded_without_misleading():
    assert list(map(percent, [0, 0.001, 0.614, 0.999, 1])) == ["0%", "under 1%", "61%", "over 99%", "100%"]
    assert list(map(roughly, [0.52, 9.99, 1_927.4])) == ["0.5", "10", "1,900"]
