"""The taggers' quality and speed, the threshold sweep against a loop, and reading PubMed XML against pubmed_parser.

``--full`` adds a million generated documents.
"""

# Each timed lambda is called before its loop moves on.
# ruff: noqa: B023

import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, installed, print_table, real_data

GRID = np.arange(200) / 200


def published(name, titles=False):
    """Training tags, test tags, links and texts."""
    folder = real_data() / name
    texts = folder / "docs.csv" if titles else None
    corpus = gw.read_corpus(tags=folder / "tags.csv", links=folder / "links.csv", texts=texts, directed=name == "mesh")
    held = pl.col("basket").is_in((folder / "test_docs.txt").read_text().split())
    return corpus.tags.where(~held), corpus.tags.where(held), corpus.links, corpus.texts


def generated(documents, references=10):
    papers = gw.datasets.citations(documents, references=references)
    return *gw.split(papers.tags, by="basket"), papers.links, papers.texts


def taggers(cases):
    rows = []
    for name, (train, test, links, texts) in cases.items():
        for tagger in (gw.LinkTagger(), gw.NeighborTagger(), gw.CommonTagger()):
            fit, _ = best_time(lambda: tagger.fit(train, links, texts))
            tag, scores = best_time(lambda: tagger.scores(test))
            new = {"links": {"new": test.ids("basket").labels[:30].to_list()}, "texts": {"new": "Cortisol in children"}}
            one, _ = best_time(lambda: tagger.suggest("new", **new), repeats=20)
            f1 = gw.threshold_sweep(scores, test, [tagger.threshold]).best_f1
            row = {"micro-F1": f1, "fit s": fit, "tag the test documents s": tag, "one new document ms": 1000 * one}
            rows.append({"data": name, "tagger": type(tagger).__name__, **row})
    print_table("Taggers (target: mesh fitted in 15 s)", rows)


def plain_sweep(shares, truth):
    best = 0.0
    for threshold in GRID.tolist():
        correct = predicted = true = 0
        for doc, wanted in truth.items():
            chosen = {tag for tag, share in shares.get(doc, {}).items() if share > threshold}
            correct, predicted, true = correct + len(chosen & wanted), predicted + len(chosen), true + len(wanted)
        best = max(best, 2 * correct / (predicted + true))
    return best


def sweeps(train, test, links, texts):
    rows = []
    for tagger in (gw.NeighborTagger(), gw.LinkTagger()):
        scores = tagger.fit(train, links, texts).scores(test)
        shares, truth = {}, {}
        for doc, tag, score in scores.iter_rows():
            shares.setdefault(doc, {})[tag] = score
        for doc, tag in test.rows.select("basket", "item").iter_rows():
            truth.setdefault(doc, set()).add(tag)
        ours, sweep = best_time(lambda: gw.threshold_sweep(scores, test, GRID), repeats=20)
        loop, best = best_time(lambda: plain_sweep(shares, truth))
        assert abs(best - sweep.best_f1) < 1e-12
        row = {"rows": len(scores), "goeswith s": ours, "plain loop s": loop, "speed-up": loop / ours}
        rows.append({"scores of": type(tagger).__name__, **row})
    print_table("The sweep over 200 thresholds (target: 100x)", rows)


def pubmed():
    """Both formats, with their records repeated to make a file of a useful size."""
    rows = []
    samples = {
        "medline16n0902.xml.gz": ("MedlineCitation ", 10),
        "test_current_medline.xml.gz": ("PubmedArticle>", 800),
    }
    for name, (record, copies) in samples.items():
        text = gzip.decompress((real_data() / "pubmed" / name).read_bytes()).decode()
        start, stop = text.index(f"<{record}"), text.rindex(f"</{record[:-1]}>") + len(record) + 2
        mark = '<PMID Version="1">'
        body = "".join(text[start:stop].replace(mark, f"{mark}{copy + 1}0") for copy in range(1 if QUICK else copies))
        if record.startswith("Medline"):  # pubmed_parser reads only today's wrapping
            body = body.replace(f"<{record}", f"<PubmedArticle><{record}")
            body = body.replace("</MedlineCitation>", "</MedlineCitation></PubmedArticle>")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.write_bytes(gzip.compress(f"<PubmedArticleSet>{body}</PubmedArticleSet>".encode(), 6))
            ours, corpus = best_time(lambda: gw.read_corpus(path))
            row = {"records of": name, "articles": len(corpus.documents), "goeswith s": ours}
            if installed("pubmed_parser"):
                from pubmed_parser import parse_medline_xml

                theirs, _ = best_time(lambda: list(parse_medline_xml(str(path), reference_list=True)))
                row |= {"pubmed_parser s": theirs, "speed-up": theirs / ours}
        rows.append(row)
    print_table("Reading PubMed XML (target: 2x)", rows)


def scale(documents):
    """Fit on four fifths of the tagged documents, and then tag every document."""
    with added_memory() as memory:
        train, test, links, texts = generated(documents, references=34)
        fit, tagger = best_time(lambda: gw.LinkTagger().fit(train, links, texts), repeats=1)
        tag, found = best_time(lambda: tagger.suggest(links.ids.labels), repeats=1)
    held = found.filter(pl.col("doc").is_in(test.ids("basket").labels.implode()))
    row = {"documents": documents, "links": len(links), "tags": train.n_items, "fit s": fit, "tag all s": tag}
    row |= {"MB, with the data": memory.megabytes, "micro-F1": gw.threshold_sweep(held, test, [0]).best_f1}
    print_table("Generated documents (target: a million in 600 s and 8 GB)", [row])


if __name__ == "__main__":
    small = generated(300)
    gw.threshold_sweep(gw.LinkTagger().fit(small[0], *small[2:]).scores(small[1]), small[1])  # compiles the kernels
    scale(500 if QUICK else 1_000_000 if FULL else 50_000)
    if QUICK:
        cases = {"generated": small}
    else:
        cases = {name: published(name) for name in ("mesh", "blogcatalog")} | {"mesh, titles": published("mesh", True)}
    taggers(cases)
    sweeps(*next(iter(cases.values())))
    pubmed()
