"""Which people go with which companies, and which kinds of name depend on each other at all.

python examples/people_and_companies.py                          # made-up news, with placeholders for names
python examples/people_and_companies.py mentions.csv             # rows of doc,entity,type
python examples/people_and_companies.py articles.jsonl names.csv # texts, and a table of name,type,alias

The types "person" and "company" are compared where the data has them, and otherwise the two that depend most.
"""

import random
import sys

import polars as pl

import goeswith as gw
from goeswith import text


def made_up_news(articles=600):
    """Two people work at each company, and are mostly named with it. Cities have nothing to do with either."""
    chance = random.Random(0)
    people = [f"Person {letter}" for letter in "ABCDEFGHIJKL"]
    companies, cities = ([f"{kind} {number}" for number in range(1, 7)] for kind in ("Company", "City"))

    def sentence():
        person = chance.randrange(len(people))
        company = companies[person // 2] if chance.random() < 0.6 else chance.choice(companies)
        return f"{people[person]} spoke about {company} in {chance.choice(cities)}."

    texts = [" ".join(sentence() for _ in range(chance.choice([1, 1, 1, 2, 6]))) for _ in range(articles)]
    kinds = {"person": people, "company": companies, "city": cities}
    return texts, {name: kind for kind, names in kinds.items() for name in names}


files = sys.argv[1:]
data = gw.read(files[0]) if len(files) == 1 else text.read(*(files or made_up_news()))
pl.Config(tbl_rows=20, tbl_cols=-1, tbl_width_chars=160, tbl_hide_column_data_types=True, float_precision=4)
print(data)

ranking = gw.dependence(data)
print("\nWhich kinds of name depend on each other:", ranking, sep="\n")

kinds = ("person", "company") if {"person", "company"} <= set(data.items["category"]) else ranking.row(0)[:2]
found = gw.pairs(data, between=kinds, top=20, measures=["adjusted_lift"], fdr=0.05)
print("\nThe pairs that neither chance nor the length of articles explains:", found, sep="\n")

gw.crosstab(data, *kinds).plot().save("people_and_companies.png")
print("\nDrew people_and_companies.png")
