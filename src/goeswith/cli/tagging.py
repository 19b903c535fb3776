"""The command that suggests tags for documents."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from goeswith.cli.output import Output, check, printable, show
from goeswith.core.errors import InputError, check_count, check_number
from goeswith.core.files import check_output, replacing
from goeswith.core.progress import note

if TYPE_CHECKING:
    from goeswith.data.corpus import Corpus

_PICTURES = (".png", ".svg", ".pdf")
_FEWEST_TO_EVALUATE = 10


@Parameter(name="*", group=Group("Reading", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How the tables are written.

    Parameters
    ----------
    sep
        The separator.
    header
        Whether the table of links has a row of column names.
    encoding
        The encoding of files that are not UTF-8, such as cp1252.
    sheet
        The sheet of a workbook.
    time_format
        How dates are written, such as %d/%m/%Y.
    """

    sep: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    time_format: str | None = None


_AS_FOUND = Spelling()


def tag(
    *articles: Path,
    tags: Path | None = None,
    links: Path | None = None,
    texts: Path | None = None,
    directed: bool = True,
    docs: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    model: Literal["LinkTagger", "NeighborTagger"] = "LinkTagger",
    k: Annotated[int | None, Parameter(name=["--k", "-k"])] = None,
    threshold: float | None = None,
    support: int = 3,
    evaluate: bool = True,
    by: Literal["random", "time"] = "random",
    test: str = "0.2",
    seed: int = 0,
    scores: Path | None = None,
    truth: Path | None = None,
    step: float | None = None,
    output: Output = None,
    evaluation: Path | None = None,
    plot: Path | None = None,
    save: Path | None = None,
    spelling: Spelling = _AS_FOUND,
) -> None:
    """Suggest tags for documents from what they cite, and check the method on held-out ones.

    With no files it runs on invented papers.

    Parameters
    ----------
    articles
        PubMed XML or PMC JATS files, or folders of them.
    tags
        A table of doc and tag, or JSON: {doc: [tag, ...]}.
    links
        A table of source and target.
    texts
        A table of doc, and of text or title and abstract. It may have a column date.
    directed
        Whether a link has a direction, as a citation has.
    docs
        The documents to tag. The default is all that have no tags.
    model
        The learned tagger, or the baseline that counts the references' tags.
    k
        Suggest this many tags for each document, and not those past the threshold.
    threshold
        Suggest the tags that score above this, and not above the fitted threshold.
    support
        How many supporting documents to show for each suggestion.
    evaluate
        Whether to measure the tagger on held-out documents first.
    by
        Hold documents out at random, or the newest.
    test
        What to hold out: a share, a number of documents, a first date, or a file with a document on each line.
    seed
        The seed of the split, the tagger and the invented papers.
    scores
        Judge these scores and fit nothing: a table of doc, tag and score, or JSON: [[doc, {tag: score}], ...].
    truth
        The true tags for --scores, in a form that --tags takes.
    step
        Sweep --scores over the thresholds 0, STEP, 2 STEP and so on below 1, and not over every one.
    evaluation
        Write the table of the evaluation to this file.
    plot
        Draw the precision-recall curve in this .png, .svg or .pdf file.
    save
        Write the fitted tagger to this file.
    """
    from goeswith.data.by_document import article_files

    given = [*articles, *article_files(articles), tags, links, texts, scores, truth, Path(test)]
    inputs = [path for path in given if path is not None]
    _check_outputs([output, evaluation], plot, save, inputs)
    if scores or truth:
        if not (scores and truth) or articles or tags or links or texts or evaluation or save:
            raise InputError("--scores and --truth go together, and with no other files but -o and --plot.")
        _judge(scores, truth, spelling, step, output, plot)
        return
    if step is not None or (not evaluate and (plot or evaluation)):
        raise InputError("--step needs --scores, and --plot and --evaluation cannot go with --no-evaluate.")
    check_count("--k", 1 if k is None else k)
    check_count("--support", support, 0)
    check_number("--threshold", threshold or 0)

    from goeswith.evaluation.tagging import evaluate_taggers
    from goeswith.models.tagging.learned import LinkTagger
    from goeswith.models.tagging.neighbor import NeighborTagger

    corpus = _read(articles, {"tags": tags, "links": links, "texts": texts}, directed, spelling, seed)
    parts = corpus.tags, corpus.links, corpus.texts
    tagger = (LinkTagger(seed=seed) if model == "LinkTagger" else NeighborTagger()).fit(*parts)
    if evaluate and (corpus.tags.n_baskets >= _FEWEST_TO_EVALUATE or plot or evaluation):
        result = evaluate_taggers(*parts, taggers=tagger, by=by, test=_held_out(test), k=k or 5, seed=seed)
        note(f"On held-out documents, by their number of tagged references (k is {k or 5}):")
        show(result.table, evaluation)
        _draw(result, plot)
    elif evaluate:
        note(f"Fewer than {_FEWEST_TO_EVALUATE} documents have tags, so none is held out to check the tagger.")
    if save is not None:
        tagger.save(save)
        note(f"Saved {tagger!r} to {save}.")

    found = tagger.suggest(docs, threshold=threshold, k=k, support=support)
    if corpus.tags.has("name"):
        found.insert_column(2, corpus.tags.item_names().gather(corpus.tags.ids("item").codes(found["tag"])))
    if docs is None and not len(tagger.graph.untagged()):
        note("Every document with references or a text has tags already. To tag some anew, name them with --docs.")
    else:
        note(f"Suggestions for {found['doc'].n_unique():,} documents. The fitted threshold is {tagger.threshold:.3g}.")
    show(found, output, rows=20)


def _check_outputs(tables: list[Path | None], plot: Path | None, save: Path | None, inputs: list[Path]) -> None:
    for table in tables:
        check(table, inputs)
    if plot is not None and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot must end in one of {', '.join(_PICTURES)}, and {plot} does not.")
    targets = [check_output(path, inputs) for path in (*tables, plot, save) if path is not None]
    if len(set(targets)) < len(targets):
        raise InputError("Two outputs have the same name, so one would replace the other. Give each its own.")


def _read(
    articles: tuple[Path, ...], tables: dict[str, Any], directed: bool, spelling: Spelling, seed: int
) -> "Corpus":
    from goeswith.data.citation_sample import citations
    from goeswith.data.corpus import read_corpus

    if articles or any(tables.values()):
        corpus = read_corpus(articles or None, **tables, directed=directed, **asdict(spelling))
    else:
        note("No files were given, so these are invented papers. See goeswith tag --help.")
        corpus = citations(seed=seed)
    data = corpus.tags
    note(
        f"Read {data.n_baskets:,} tagged documents, {data.n_items:,} tags, {len(corpus.links):,} links and "
        f"{len(corpus.texts):,} texts."
    )
    if columns := corpus.links.origin.columns:
        note(printable(f"Links go from {columns['source']} to {columns['target']}."))
    if notes := corpus.notes:
        note(f"Dropped or merged: {', '.join(f'{count:,} {reason}' for reason, count in notes.items())}.")
    for remark in (*corpus.origin.remarks, *data.origin.remarks, *corpus.links.origin.remarks):
        note(printable(remark))
    return corpus


def _held_out(test: str) -> Any:
    if test.replace(".", "", 1).isdecimal():
        return int(test) if test.isdecimal() else float(test)
    if test[:4].isdecimal() and not Path(test).exists():
        return test
    from goeswith.data.tables import read_table

    return read_table(test, header=False).to_series()


def _judge(
    scores: Path, truth: Path, spelling: Spelling, step: float | None, output: Path | None, plot: Path | None
) -> None:
    import numpy as np
    import polars as pl

    from goeswith.data.corpus import as_scores, as_tags
    from goeswith.data.tables import Format
    from goeswith.models.tagging.sweep import threshold_sweep

    grid = None if step is None else np.arange(0, 1, check_number("--step", step, 1e-6, 1)).round(12)
    format = Format(spelling.sep, None, spelling.encoding, spelling.sheet)
    sweep = threshold_sweep(as_scores(scores, format), as_tags(truth, format), grid)
    figures = ("best_f1", "best_threshold", "average_precision", "pr_auc", "max_recall", "prevalence")
    show(pl.DataFrame({figure: [getattr(sweep, figure)] for figure in figures}))
    if output is not None:
        show(sweep.curve, output)
    _draw(sweep, plot)


def _draw(result: Any, plot: Path | None) -> None:
    if plot is not None:
        with replacing(plot) as scratch:
            result.plot().save(scratch, format=plot.suffix[1:].lower(), scale_factor=2)
        note(f"Drew the precision-recall curve in {plot}.")
