"""How well goeswith.text finds the labelled names of wikigold (Balasuriya et al. 2009), and the pairs among them.

A name is right if its document, its exact text and its type all match. The model reads each article once.
"""

import itertools
from collections import Counter

import polars as pl

from benchmarks.harness import QUICK, best_time, installed, print_table, real_data
from goeswith import text
from goeswith.text.spans import TOKEN, plain


def scores(found, truth):
    right = (found & truth).total()
    precision, recall = right / max(found.total(), 1), right / max(truth.total(), 1)
    return {"precision": precision, "recall": recall, "F1": 2 * right / max(found.total() + truth.total(), 1)}


def each_mention(frame):
    return Counter((doc, plain(entity), kind) for doc, entity, kind in frame.select("doc", "entity", "type").rows())


def each_name(frame):
    return Counter(set(each_mention(frame)))


def people_with_organisations(frame):
    names = each_name(frame)
    people, organisations = ([name[:2] for name in names if name[2] == kind] for kind in ("PER", "ORG"))
    return Counter(pair for pair in itertools.product(people, organisations) if pair[0][0] == pair[1][0])


def measure(finder, call, truth):
    seconds, found = best_time(call, repeats=1)
    views = {
        "each mention": each_mention,
        "each name in a document": each_name,
        "PER-ORG pairs": people_with_organisations,
    }
    rows = [{"finder": finder, "counting": name, **scores(view(found), view(truth))} for name, view in views.items()]
    for kind in ("PER", "ORG", "LOC", "MISC"):
        of_kind = (each_name(frame.filter(type=kind)) for frame in (found, truth))
        rows.append({"finder": finder, "counting": f"each {kind} in a document", **scores(*of_kind)})
    return [rows[0] | {"s": seconds}, *rows[1:]]


def main():
    folder = real_data() / "wikigold"
    texts = pl.read_ndjson(folder / "texts.jsonl").head(2 if QUICK else 1000)
    truth = pl.read_csv(folder / "mentions.csv", infer_schema=False).join(texts, "doc", "semi", maintain_order="left")
    # The list holds the answers, each under its commonest type. So it measures the matching, and not discovery.
    names = {}
    for (name, kind), _ in Counter(truth.select("entity", "type").rows()).most_common():
        names.setdefault(tuple(TOKEN.findall(name)), (name, kind))
    rows = measure("a list of the labelled names", lambda: text.mentions(texts, dict(names.values())), truth)
    if installed("torch") and installed("transformers"):
        text.mentions(["Loading the model is not timed."])
        rows += measure(text.DEFAULT_MODEL, lambda: text.mentions(texts), truth)
    print_table(f"wikigold: {len(texts)} articles, {len(truth):,} mentions", rows)


if __name__ == "__main__":
    main()
