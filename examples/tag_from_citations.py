"""Suggest subject terms for the papers that have none, and check the method on papers that have them.

python examples/tag_from_citations.py                                # invented papers
python examples/tag_from_citations.py pubmed.xml.gz article.nxml     # PubMed XML and PMC JATS, or folders of them
python examples/tag_from_citations.py tags.csv links.csv [docs.csv]  # doc,tag and source,target and doc,title
"""

import sys

import polars as pl

import goeswith as gw

files = sys.argv[1:]
if not files:
    papers = gw.datasets.citations()
elif files[0].endswith(".csv"):
    papers = gw.read_corpus(**dict(zip(["tags", "links", "texts"], files, strict=False)))
else:
    papers = gw.read_corpus(files)
pl.Config(tbl_rows=15, tbl_width_chars=160, tbl_hide_column_data_types=True, float_precision=3)
print(papers, papers.notes or "")

by = "time" if papers.tags.has("time") else "random"
evaluation = gw.evaluate_taggers(papers.tags, papers.links, papers.texts, by=by)
print("\nOn held-out papers, by their number of tagged references:", evaluation, sep="\n")
evaluation.plot().save("tag_from_citations.png")
print("\nDrew tag_from_citations.png")

tagger = gw.LinkTagger().fit(papers.tags, papers.links, papers.texts)
suggestions = tagger.suggest(support=3).join(tagger.tags, on="tag", maintain_order="left")
print("\nTerms for the papers that have none:", suggestions.select("doc", "name", "score", "because"), sep="\n")
