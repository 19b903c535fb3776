"""The commands that fit, use and judge models."""

import ast
import importlib
import inspect
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from goeswith.cli.options import DEFAULT_READING, Files, Reading
from goeswith.cli.output import Output, check, printable, show
from goeswith.core.errors import InputError
from goeswith.core.files import check_output
from goeswith.core.progress import note

if TYPE_CHECKING:
    import polars as pl

    from goeswith.data.dataset import Dataset

_RANKERS = ("Auto", "Popular", "BuyAgain", "ItemKNN", "RP3beta", "EASE", "ALS", "RBM", "RuleRecommender")
_RATERS = ("AutoRating", "RandomRating", "Biases", "RatingKNN", "RatingRBM", "BayesianMF")
_MODEL_HELP = f'{", ".join(_RANKERS)}; for ratings, {", ".join(_RATERS)}. With settings: "ItemKNN(k=50)".'
_Several = Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())]
_K = Annotated[int, Parameter(name=["--k", "-k"], help="The length of each list.")]


def fit(
    *files: Files,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The model file to write.")],
    model: Annotated[str, Parameter(help=_MODEL_HELP)] = "Auto",
    reading: Reading = DEFAULT_READING,
    **settings: Annotated[str, Parameter(help="Any setting of the model, such as --regularization 200.")],
) -> None:
    """Fit a model and save it."""
    inputs = reading.inputs(files)
    check_output(output, inputs)
    made = _model(model, {name.replace("-", "_"): _value(text) for name, text in settings.items()})
    data = reading.read(files)
    _mention_rating_models(data, [made])
    made.fit(data).save(output)
    if (leaderboard := getattr(made, "leaderboard", None)) is not None:
        show(leaderboard)
    note(f"Saved {made!r} to {output}.")


def recommend(
    model: Path,
    /,
    *,
    users: Annotated[_Several, Parameter(name=["--users", "--user"])] = None,
    items: _Several = None,
    similar: str | None = None,
    k: _K = 10,
    repeats: bool = False,
    among: _Several = None,
    exclude: _Several = None,
    output: Output = None,
) -> None:
    """List the best items for users, for a new basket, or like one item.

    Parameters
    ----------
    model
        A file that fit wrote.
    users
        The users to make lists for. Without this, --items or --similar, every user.
    items
        A new basket to complete.
    similar
        An item to find the likes of.
    repeats
        Also offer what the user already has.
    among
        Offer only these items.
    exclude
        Offer none of these items.
    """
    import polars as pl

    if sum(choice is not None for choice in (users, items, similar)) > 1:
        raise InputError("Give one of --users, --items and --similar, not several.")
    check(output, [model])
    loaded = _loaded(model, "recommend", "a model for items, such as Auto")
    _note_unknown("user", users, loaded.users)
    _note_unknown(
        "item", [*(items or ()), *(among or ()), *(exclude or ()), *([similar] if similar else ())], loaded.items
    )
    if items is not None:
        lists = loaded.complete(items, k, repeats, among, exclude)
    elif similar is not None:
        lists = loaded.similar(similar, k, among, exclude)
    else:
        lists = loaded.recommend(users, k, repeats, among, exclude)
    if loaded.names is not None:
        names = loaded.names.alias("name")[pl.Series(loaded.items.codes(lists["item"]))]
        lists.insert_column(lists.columns.index("item") + 1, names)
    show(lists, output, inputs=[model])


def predict(
    model: Path, pairs: Path, /, *, level: float = 0.9, reading: Reading = DEFAULT_READING, output: Output = None
) -> None:
    """Predict a rating for each row of users and items.

    Parameters
    ----------
    model
        A file that fit wrote, with a rating model.
    pairs
        A table with a user and an item in each row, or - for standard input.
    level
        The share of ratings that should lie between low and high, for a model that gives intervals.
    """
    check(output, [model, pairs])
    loaded = _loaded(model, "predict", "a rating model, such as AutoRating")
    predicted = loaded.predict(reading.rows(pairs), level)
    for source, count in predicted["source"].value_counts().sort("source").iter_rows():
        if source != "model":
            note(f"The fallback {source} predicted {count:,} of {predicted.height:,} rows.")
    show(predicted, output, inputs=[model, pairs])


def evaluate(
    *files: Files,
    models: Annotated[
        _Several, Parameter(name=["--models", "--model"], help=f"Model files, or any of {_MODEL_HELP} Auto if none.")
    ] = None,
    test: str | None = None,
    by: Literal["time", "basket", "user", "per_user", "last", "random", "stratified"] | None = None,
    folds: int | None = None,
    cover: bool = False,
    k: _K = 10,
    repeats: bool = False,
    cold: Literal["popular", "complete", "skip"] | None = None,
    task: Literal["ranking", "rating"] | None = None,
    seed: int = 0,
    reading: Reading = DEFAULT_READING,
    output: Output = None,
) -> None:
    """Judge models on held-out data, beside the simple things that they have to beat.

    Parameters
    ----------
    test
        A file of held-out rows, or what to hold out of the data: a share (0.2), a number, or the first date.
    by
        What to hold out. The default is stratified for ratings, time for orders with dates, and otherwise per_user.
    folds
        Average over this many folds.
    cover
        Keep every user and item in training.
    repeats
        Count items that the user had before.
    cold
        Test users who are not in training get popular items, have half their items completed, or are skipped.
    task
        With ranking, rating models are judged by their lists.
    seed
        Fixes the split and the intervals.
    """
    from goeswith.data import splits
    from goeswith.evaluation import compare

    names = models or ["AutoRating" if task == "rating" else "Auto"]
    saved = [Path(name) for name in names if _kind(name) is None and (Path(name).suffix or Path(name).exists())]
    test_file = Path(test) if test is not None and _names_file(test) else None
    if (test is not None and folds is not None) or (test_file and (by or cover)):
        raise InputError("--folds cannot go with --test, nor --by and --cover with a file of held-out rows.")
    inputs = [*reading.inputs([*files, test_file] if test_file else files), *saved]
    check(output, inputs)
    made = [
        _loaded(Path(name), "recommend", "a model for items") if Path(name) in saved else _model(name, {})
        for name in names
    ]
    data = reading.read(files)
    _mention_rating_models(data, made)
    kind = by or splits.default_kind(data)
    if test_file:
        parts: tuple[Any, Any] = data, reading.read(test_file)
    elif folds is not None:
        parts = (splits.folds(data, kind, folds, seed, cover=cover), None)
        note(f"Each figure is the mean of {folds} folds by {kind}.")
    else:
        parts = splits.split(data, kind, None if test is None else _value(test), seed, cover=cover)
        note(f"Split by {kind}: {len(parts[0]):,} rows to train on, {len(parts[1]):,} held out.")
    results = compare.evaluate(made, *parts, k=k, repeats=repeats, cold=cold, task=task, seed=seed)
    if output is None:
        _show_side_by_side(results)
    else:
        show(results, output, inputs=inputs)


def _show_side_by_side(results: "pl.DataFrame") -> None:
    """Print a row for each metric and a column for each model."""
    import polars as pl

    def cell(value: float | None, low: float, high: float) -> str:
        if value is None:
            return ""
        if low == high:
            return f"{value:,.0f}" if value.is_integer() else f"{value:,.4f}"
        return f"{value:.4f} ({low:.3f} to {high:.3f})"

    cells = [cell(*row) for row in results.select("value", "low", "high").iter_rows()]
    show(results.with_columns(cell=pl.Series(cells)).pivot("model", index="metric", values="cell"))
    note("In brackets: the 95% interval. gain is the lead over the best baseline.")


def _kind(spelling: str) -> str | None:
    """The class that a model's spelling starts with, in any letter case."""
    key = spelling.partition("(")[0].strip().replace("-", "").replace("_", "").lower()
    return next((name for name in (*_RANKERS, *_RATERS) if name.lower() == key), None)


def _model(spelling: str, settings: dict[str, Any]) -> Any:
    """The model that ``EASE`` or ``ItemKNN(k=50, similarity=bm25)`` spells. Nothing in the text is run."""
    if (name := _kind(spelling)) is None:
        raise InputError(f"There is no model {spelling!r}. Choose from {', '.join((*_RANKERS, *_RATERS))}.")
    _, bracket, arguments = spelling.partition("(")
    if bracket:
        call = None
        with suppress(SyntaxError, ValueError):
            call = ast.parse(f"model({arguments}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
            raise InputError(f'Cannot read the settings in {spelling!r}. Name each, as in "ItemKNN(k=50)".')
        settings = {str(keyword.arg): _value(ast.unparse(keyword.value)) for keyword in call.keywords} | settings
    kind = getattr(importlib.import_module("goeswith"), name)
    known = list(inspect.signature(kind).parameters)
    if unknown := [setting for setting in settings if setting not in known]:
        raise InputError(
            f"{unknown[0]!r} is neither an option nor a setting of {name}. Its settings: {', '.join(known) or 'none'}."
        )
    return kind(**settings)


def _value(text: str) -> Any:
    """A number, True, False or None where the text spells one, and otherwise the text."""
    with suppress(SyntaxError, ValueError, TypeError):
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    return text


def _names_file(test: str) -> bool:
    """Whether --test is neither a number nor a date."""
    return isinstance(_value(test), str) and (not test[:4].isdecimal() or Path(test).is_file())


def _loaded(path: Path, method: str, wanted: str) -> Any:
    from goeswith.models.file import load

    model = load(path)
    if not hasattr(model, method):
        raise InputError(f"{path} holds {type(model).__name__}, which cannot {method}. Fit {wanted}.")
    return model


def _note_unknown(role: str, given: list[str] | None, ids: Any) -> None:
    if unknown := [repr(each) for each in given or () if ids.code(each) < 0]:
        more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
        note(printable(f"The model does not know the {role} {', '.join(unknown[:5])}{more}."))


def _mention_rating_models(data: "Dataset", models: list[Any]) -> None:
    if data.has("rating") and not any(model.uses_ratings for model in models):
        note("Every rated item counts as chosen, whatever its rating. To predict ratings, give --model AutoRating.")
