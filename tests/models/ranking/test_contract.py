"""What every ranking model promises."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw
from goeswith.data.ids import UNKNOWN

SETTINGS = {
    "Popular": {},
    "BuyAgain": {},
    "ItemKNN": {},
    "RP3beta": {},
    "EASE": {},
    "ALS": {"factors": 8},
    "RBM": {"hidden": 16},
    "RuleRecommender": {},
    "Auto": {},
}
LEARNERS = [name for name in SETTINGS if name not in ("Popular", "BuyAgain")]
COLUMNS = {"item": pl.String, "score": pl.Float64, "rank": pl.Int32, "source": pl.String}
N_USERS, SHELVES, SHELF_SIZE = 300, "abcd", 12


def make(name):
    return getattr(gw, name)(**SETTINGS[name])


def shelf_rows():
    """Each user takes five items from one shelf, the first items most often. Items are "a00" to "d11"."""
    random = np.random.default_rng(0)
    odds = 1 / np.arange(2, SHELF_SIZE + 2)
    picks = [random.choice(SHELF_SIZE, 5, replace=False, p=odds / odds.sum()) for _ in range(N_USERS)]
    rows = [(user, f"{SHELVES[user % 4]}{place:02}") for user, places in enumerate(picks) for place in places]
    return pl.DataFrame(rows, ["user", "item"], orient="row").with_columns(name=pl.col("item").str.to_uppercase())


ROWS = shelf_rows()
OWNED = dict(ROWS.group_by("user").agg("item").rows())


@pytest.fixture(scope="module", params=SETTINGS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return make(name).fit(ROWS)


def test_every_user_gets_k_distinct_new_items_best_first(model):
    lists = model.recommend(k=7)
    assert lists.schema == pl.Schema({"user": pl.Int64, **COLUMNS})
    assert lists["user"].to_list() == np.repeat(np.arange(N_USERS), 7).tolist()
    assert lists["rank"].to_list() == list(range(1, 8)) * N_USERS
    assert not lists.select("user", "item").is_duplicated().any()
    assert lists.join(ROWS, on=["user", "item"]).is_empty()
    scores = lists["score"].to_numpy().reshape(N_USERS, 7)
    assert np.isfinite(scores).all()
    assert (np.diff(scores) <= 0).all()


def test_a_list_is_the_top_of_the_scores(model):
    scores = model.scores(model.histories, np.arange(N_USERS, dtype=np.int32))
    assert scores.dtype == np.float32
    lists = model.recommend(k=5, repeats=True)
    for user in range(0, N_USERS, 37):
        listed = lists.filter(user=user, source="model")
        assert listed["score"].to_list() == pytest.approx(np.sort(scores[user])[::-1][: len(listed)], 1e-3, 1e-5)
        assert listed["score"].to_list() == pytest.approx(scores[user, model.items.codes(listed["item"])], 1e-3, 1e-5)


def test_one_user_gets_the_same_list_alone_or_among_others(model):
    everyone = model.recommend(k=3)
    for users in (299, "299", [299], np.array([299]), pl.Series(["299"]), iter([299])):
        assert_frame_equal(model.recommend(users, k=3), everyone.filter(user=299), abs_tol=1e-4)
    assert model.recommend([7, 2, 7], k=1)["user"].to_list() == [7, 2, 7]


def test_repeats_lets_owned_items_back(model):
    assert len(model.recommend(0, k=1000, repeats=True)) == len(model.items)
    assert len(model.recommend(0, k=10**12)) == len(model.items) - 5


def test_among_and_exclude(model):
    among, exclude = ["a10", "a11", "b00", "c03", "nothing"], ["a11", "nowhere"]
    calls = [
        lambda **options: model.recommend(1, **options),
        lambda **options: model.recommend("stranger", **options),
        lambda **options: model.complete(["d00"], **options),
        lambda **options: model.similar("d00", **options),
    ]
    for call, owned in zip(calls, (OWNED[1], [], [], []), strict=True):
        assert set(call(among=among, exclude=exclude)["item"]) == {"a10", "b00", "c03"} - set(owned)
        first, *rest = call(k=4)["item"]
        assert call(k=3, exclude=first)["item"].to_list() == rest
        assert call(among=[]).is_empty()


def test_strangers_and_empty_baskets_get_popular_items(model):
    best = ROWS.group_by("item").len().sort("len", "item", descending=[True, False])["item"][:3].to_list()
    answers = [model.recommend(9999, k=3), model.complete([], 3), model.complete(["new"], 3), model.similar("new", 3)]
    for answer in answers:
        assert answer.select("item", "source").rows() == [(item, "popular") for item in best]
    mixed = model.recommend([9999, 3], k=3)
    assert mixed["user"].to_list() == [9999] * 3 + [3] * 3
    assert_frame_equal(mixed[3:], model.recommend(3, k=3), abs_tol=1e-4)
    assert model.recommend(["x", 3], k=1)["user"].to_list() == ["x", "3"]


def test_nobody_gives_an_empty_frame_with_the_usual_columns(model):
    assert model.recommend([]).schema == model.recommend(0).schema
    assert model.complete_many([]).schema == pl.Schema({"basket": pl.Int64, **COLUMNS})


def test_complete_ignores_order_repetition_and_unknown_items(model):
    plain = model.complete(["a00", "a03"])
    assert plain.schema == pl.Schema(COLUMNS)
    assert not {"a00", "a03"} & set(plain["item"])
    for basket in (["a03", "new", "a00", "a03"], {"a03", "a00"}, pl.Series(["a00", "a03"]), {"a00": 5, "a03": 4}):
        assert_frame_equal(model.complete(basket), plain)
    assert_frame_equal(model.complete("a00"), model.complete(["a00"]))


def test_complete_many_is_complete_for_each(model):
    baskets = [["a00", "a03"], [], ["c05"]] * 100
    lists = model.complete_many(baskets, k=3)
    for position in (0, 1, 299):
        alone = model.complete(baskets[position], k=3)
        assert_frame_equal(lists.filter(basket=position).drop("basket"), alone, abs_tol=1e-4)


def test_it_learns_the_shelves(name, model):
    if name not in LEARNERS:
        pytest.skip("a baseline does not learn what goes together")
    lists = model.recommend(k=2)
    assert np.mean([item[0] == SHELVES[user % 4] for user, item in lists.select("user", "item").rows()]) > 0.9
    for shelf in SHELVES:
        for answer in (model.complete([f"{shelf}00", f"{shelf}01", f"{shelf}02"], 2), model.similar(f"{shelf}00", 2)):
            assert [(item[0], source) for item, source in answer.select("item", "source").rows()] == [
                (shelf, "model")
            ] * 2


@pytest.mark.parametrize("learner", LEARNERS)
def test_guests_teach_it_too(learner):
    orders = ROWS.with_columns(basket="user", user=pl.when(pl.col("user") % 4 > 0).then("user"))
    model = make(learner).fit(orders)
    assert [item[0] for item in model.complete(["a00", "a01", "a02"], k=2)["item"]] == ["a", "a"]
    assert model.recommend(k=1)["user"].to_list() == [user for user in range(N_USERS) if user % 4]


def test_similar_never_gives_the_item_itself(model):
    similar = model.similar("b02", k=1000)
    assert similar.schema == pl.Schema(COLUMNS)
    assert sorted([*similar["item"], "b02"]) == model.items.labels.to_list()


def test_every_recommendation_has_a_reason(name, model):
    item = model.recommend(5, k=1)["item"][0]
    for reasons in (model.explain(item, user=5), model.explain(item, items=OWNED[5])):
        assert reasons.schema == pl.Schema({"because": pl.String, "contribution": pl.Float64})
        assert reasons["contribution"].is_sorted(descending=True)
        assert reasons["contribution"][0] > 0
        assert set(reasons["because"]) <= (set(OWNED[5]) if name in LEARNERS else {None})
    assert model.explain(item, user="stranger")["because"].to_list() == [None]


def test_names_are_kept(model):
    assert model.item_names().to_list() == model.items.labels.str.to_uppercase().to_list()


def test_saving_and_pickling_keep_every_answer(model, tmp_path):
    model.save(tmp_path / "model.gw")
    for copy in (gw.load(tmp_path / "model.gw"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert_frame_equal(copy.recommend(), model.recommend(), check_exact=True)
        assert_frame_equal(copy.similar("a00"), model.similar("a00"), check_exact=True)
        assert_frame_equal(copy.explain("a00", items=["a01"]), model.explain("a00", items=["a01"]), check_exact=True)


def test_the_thread_count_changes_nothing(name, model, threads):
    expected = model.recommend()
    threads(3)
    assert_frame_equal(make(name).fit(ROWS).recommend(), expected, check_exact=True)


def test_threads_may_share_a_model(model):
    def ask(user):
        return model.recommend(user).rows(), model.complete(OWNED[user]).rows()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(40))) == [ask(user) for user in range(40)]


def test_histories_can_be_ranked_in_codes(model):
    lists = model.rank(model.histories, np.full(N_USERS, UNKNOWN, np.int32), k=2)
    assert lists.rows.tolist() == np.repeat(np.arange(N_USERS), 2).tolist()


def test_a_user_with_two_of_three_items_gets_one(name):
    model = make(name).fit([["a", "b"], ["b", "c"], ["a", "b", "c"]])
    assert model.recommend(0, k=3)["item"].to_list() == ["c"]
    assert model.recommend(2, k=3).is_empty()


def test_the_smallest_data(name):
    assert make(name).fit([["a"]]).complete([])["item"].to_list() == ["a"]
    assert make(name).fit([["a"], ["b"]]).complete(["a"])["item"].to_list() == ["b"]


def test_ids_keep_their_type_and_refitting_forgets(name):
    model = make(name).fit([["a", "b"], ["b", "c"]])
    model.complete(["a"])
    model.fit(pl.DataFrame({"user": ["007", "007", "7"], "item": pl.Series([10, 20, 10], dtype=pl.Int16)}))
    lists = model.recommend([7, "007"])
    assert lists.select("user", "item").rows() == [("7", 20)]
    assert lists["item"].dtype == pl.Int16


def test_bad_calls_say_what_is_wrong(name, model):
    for call, message in [
        (lambda: make(name).recommend(), "not fitted"),
        (lambda: make(name).complete(["a00"]), "not fitted"),
        (lambda: make(name).fit(gw.read(ROWS).where(pl.col("user") < 0)), "no rows"),
        (lambda: model.recommend(k=0), "k must be"),
        (lambda: model.similar("a00", k=2.5), "k must be"),
        (lambda: model.recommend(repeats="no"), "repeats must be"),
        (lambda: model.complete(None), "list of items"),
        (lambda: model.complete({"a00": "good"}), "rating of 'a00'"),
        (lambda: model.similar(["a00", "a01"]), "one item"),
        (lambda: model.recommend(ROWS), "users must be .* not a table"),
        (lambda: model.recommend(gw.read(ROWS)), "users must be .* not a table"),
        (lambda: model.recommend(0, exclude=ROWS), "exclude must be .* not a table"),
        (lambda: model.complete(ROWS.to_pandas()), "A basket must be .* not a table"),
        (lambda: model.complete([("a00", 5)]), "ratings as a mapping"),
        (lambda: model.explain("a00", ["a01"]), "one user"),
        (lambda: model.explain("a00"), "either user= or items="),
        (lambda: model.explain("new", user=0), "'new' was not in the training data"),
    ]:
        with pytest.raises(gw.InputError, match=message):
            call()
