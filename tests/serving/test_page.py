import polars as pl
import pytest

import goeswith as gw

expect = pytest.importorskip("playwright.sync_api").expect

ODD_NAME = "</script><b>teapot"
# Too long for JavaScript to hold as a number.
TEA, POT, MUG = (2**60 + number for number in (1, 2, 3))


def test_a_person_fills_a_basket_and_sees_why(browser, server, tmp_path):
    rows = pl.DataFrame({"basket": [1, 1, 2, 2, 3], "item": [TEA, POT, TEA, POT, MUG]})
    names = pl.col("item").replace_strict({TEA: "Green tea", POT: ODD_NAME, MUG: "Mug"})
    gw.ItemKNN().fit(rows.with_columns(name=names)).save(tmp_path / "model.gw")
    expect.set_options(timeout=60_000)
    with server(tmp_path / "model.gw", "--token", "sesame") as running:
        page, asked, errors = browser.new_page(viewport={"width": 360, "height": 700}), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(running.url)
        page.fill("#token", "wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.fill("#token", "sesame")
        page.keyboard.press("Enter")

        page.get_by_label("Search products").fill("GREEN")
        expect(page.locator("#found li")).to_have_text(["Green tea"])
        page.locator("#found button").click()
        expect(page.locator("#suggestions li")).to_have_text(
            [f"{ODD_NAME}Because of Green tea", "MugPopular with everyone"]
        )
        page.locator("#suggestions button").first.click()
        expect(page.locator("#basket li")).to_have_text(["Green tea", ODD_NAME])
        page.get_by_label("Remove Green tea").click()
        expect(page.locator("#suggestions li").first).to_have_text(f"Green teaBecause of {ODD_NAME}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.close()
    assert not errors
    assert all(url.startswith(running.url) and "sesame" not in url for url in asked)
