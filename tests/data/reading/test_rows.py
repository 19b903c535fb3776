from datetime import datetime

import polars as pl
import pytest

import goeswith as gw


def pairs(data):
    return data.rows.select("basket", "item").rows()


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("Invoice No.,StockCode,Description", {"basket": "Invoice No.", "item": "StockCode", "name": "Description"}),
        ("ORDER #,sku,Product", {"basket": "ORDER #", "item": "sku", "name": "Product"}),
        ("order_id,order_number,product_id", {"basket": "order_id", "item": "product_id"}),
        ("userId,movieId,rating", {"user": "userId", "item": "movieId", "rating": "rating"}),
        ("doc,entity,type", {"basket": "doc", "item": "entity", "category": "type"}),
        ("order,Product Name,Price (EUR)", {"basket": "order", "item": "Product Name", "price": "Price (EUR)"}),
    ],
)
def test_roles_are_found_from_the_header(file, header, roles):
    assert gw.read(file(f"{header}\n1,2,3\n")).origin.columns == roles


def test_roles_by_name_and_position_and_none(file):
    path = file("a,b,Land,price\n1,tea,FR,x1\n")
    data = gw.read(path, basket=0, item="B", segment="land", price=False)
    assert data.rows.rows() == [("1", "1", "tea", "FR")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("order,item,product\n1,a,b\n", {}, "2 likely item columns: 'item'.*'product'.*item="),
        ("order,item,item\n1,a,b\n", {}, "2 likely item columns"),
        ("1,tea\n1,mug\n", {}, "no header.*'tea'.*basket=.*item="),
        ("x,tea\ny,mug\n", {"basket": 0, "item": 1}, "header=True or header=False"),
        ("order,item\n1,a\n", {"item": "sku"}, "no column 'sku'.*'order', 'item'"),
        ("order,item\n1,a\n", {"basket": "item", "item": "item"}, "both"),
        ("order,item,qty\n1,a,-1\n", {}, "no rows to use.*1 quantity"),
        ("order,item\n5.55E+12,a\n", {}, "line 2.*rounded"),
        ("order,item,qty\n\n1,a,1\n,,\n2,b,two\n", {}, "line 5: 'two' in 'qty'"),
    ],
)
def test_a_doubt_is_an_error_that_names_the_mend(file, text, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.read(file(text), **options)


def test_a_file_without_a_header_keeps_its_first_row(file):
    assert pairs(gw.read(file("1,tea\n2,mug\n"), basket=0, item=1)) == [("1", "tea"), ("2", "mug")]


def test_ids_stay_text(file):
    data = gw.read(file('order,customer,item\n1,17850.0,007\n1,17850.0,7\n2,,NA\n2,,="08"\n'))
    assert data.rows.select("user", "item").rows() == [("17850", "007"), ("17850", "7"), (None, "NA"), (None, "08")]


def test_guests_are_not_one_customer(file):
    data = gw.read(file("order,customer,item\n1,Guest,a\n2,guest,a\n3,NA,b\n4,12,b\n5,,b\n"))
    assert (data.n_baskets, data.n_users) == (5, 1)


def test_a_customers_name_is_not_the_items(file):
    assert not gw.read(file("order,name,item\n1,Ann,tea\n1,Ann,mug\n2,Bo,tea\n")).has("name")
    assert gw.read(file("order,name,item\n1,Tea,t\n1,Mug,m\n2,Tea,t\n")).has("name")


def test_every_row_is_read_or_counted(file):
    lines = ["Sales", "", "order,item,qty,status", "1,a,1,paid", "1,a,2,paid", ",,,", "order,item,qty,status"]
    lines += ["2,,1,paid", ",b,1,paid", "3,b,0,paid", "4,b,1,Cancelled", "4,c,1,", "5,b,1,Refunded", "Total,,7,"]
    lines += ["", "Printed by the till"]
    data = gw.read(file("\n".join(lines)))
    assert data.rows.select("basket", "item", "quantity").rows() == [("1", "a", 3)]
    assert len(data) + sum(data.notes.values()) == len(lines) - 1
    assert (data.notes["cancelled order"], data.notes["totals row"], data.notes["repeated header"]) == (2, 1, 1)


def test_merged_cells_continue_the_basket_above(file):
    data = gw.read(file("order,item\n1,a\n,b\n2,a\n,c\n"))
    assert pairs(data) == [("1", "a"), ("1", "b"), ("2", "a"), ("2", "c")]


def test_ratings_keep_the_latest_and_drop_gaps(file):
    data = gw.read(file("user,item,rating,timestamp\n1,a,5,200\n1,a,1,100\n2,a,NaN,100\n2,b,,100\n2,c,0,100\n"))
    assert data.rows["rating"].to_list() == [5, 0]
    assert data.notes == {"no rating": 2, "rated again later": 1}


def test_a_total_for_the_line_gives_a_price_and_one_for_the_order_does_not(file):
    assert gw.read(file("order,item,qty,total\n1,a,2,9\n1,b,1,3\n")).rows["price"].to_list() == [4.5, 3]
    assert not gw.read(file("order,item,qty,total\n1,a,2,12\n1,b,1,12\n2,a,1,4.5\n")).has("price")


def test_an_item_keeps_its_commonest_name_and_gives_it_its_id(file):
    data = gw.read(file("order,sku,product\n1,7,damaged\n2,7,Tea\n3,7,Tea\n4,,Tea\n"))
    assert data.items.rows() == [("7", "Tea")] and len(data) == 4


def test_one_name_of_two_types_is_two_entities(file):
    data = gw.read(file("doc,entity,type\n1,Paris,person\n1,Paris,place\n2,Oslo,place\n"))
    assert data.items["item"].to_list() == ["Oslo", "Paris (person)", "Paris (place)"]


def test_monthly_files_whose_columns_differ(file):
    march = file("Order ID,SKU,Product,Date\n1,7,Tea,13/03/2026\n", "march.csv")
    april = file("date;qty;item;order\n01/04/2026;2;Tea;2\n01/04/2026;1;Mug;2\n", "april.csv")
    data = gw.read([march, april])
    assert data.rows.select("basket", "item", "time", "quantity").rows() == [
        ("1", "7", datetime(2026, 3, 13), None),
        ("2", "7", datetime(2026, 4, 1), 2),
        ("2", "Mug", datetime(2026, 4, 1), 1),
    ]
    assert data.origin.files == (march, april)


def test_files_that_cannot_be_joined(file):
    orders, users = file("order,item\n1,a\n"), file("user,item\n1,a\n", "users.csv")
    with pytest.raises(gw.InputError, match="has a basket column"):
        gw.read([orders, users])
    with pytest.raises(gw.InputError, match="twice"):
        gw.read([orders, orders])
    with pytest.raises(gw.InputError, match="No file has a column 'sku'"):
        gw.read([orders, file("order,item\n2,a\n", "more.csv")], item="sku")


def test_a_catalogue_gives_names_and_categories(file):
    orders = file("order,product_id\n1,1\n1,2\n2,3\n")
    catalogue = pl.DataFrame(
        {"shelf": [3, 3, 1], "code": [2, 1, 9], "title": ["Mug", "Tea", "Pot"], "kind": list("xyz")}
    )
    data = gw.read(orders, items=catalogue.drop("shelf"), category="kind")
    assert data.items.rows() == [("1", "Tea", "y"), ("2", "Mug", "x"), ("3", None, None)]
    assert "1 of 3 items are not in the catalogue." in data.origin.remarks
    assert gw.read([[1, 2]], items=catalogue).item_names().to_list() == ["Tea", "Mug"]
    with pytest.raises(gw.InputError, match="No column of the catalogue"):
        gw.read(orders, items=pl.DataFrame({"item": ["q"], "name": ["Q"]}))
