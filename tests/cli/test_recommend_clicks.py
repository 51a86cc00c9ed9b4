"""`tacitfit recommend` on logs of clicks, and its choice of a ranking for ratings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tacitfit

AS_TEXT = {"user": str, "item": str}


@pytest.fixture
def log(shell):
    """A user picks 5 of the 10 items whose number equals their own, modulo 3. It is saved as log.csv."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user:02}", f"{item:03}")
        for user in range(90)
        for item in random.choice(np.arange(user % 3, 30, 3), 5, replace=False)
    ]
    log = pd.DataFrame(rows, columns=["user", "item"]).sample(frac=1, random_state=0, ignore_index=True)
    log.to_csv("log.csv", index=False)
    return log


def follows_taste(lists):
    return (lists["user"].str[1:].astype(int) % 3 == lists["item"].astype(int) % 3).all()


def test_the_command_gives_pythons_lists_and_saves_a_model(shell, log):
    lists = shell.frame("recommend log.csv --top 3 --model m.tacit", dtype=AS_TEXT)
    assert "most popular" in shell.err
    model = tacitfit.Recommender().fit(log)
    pd.testing.assert_frame_equal(lists, model.recommend(n=3).assign(known="yes"), check_dtype=False)
    assert follows_taste(lists)
    assert lists.equals(shell.frame("recommend m.tacit --top 3", dtype=AS_TEXT))
    assert shell.frame("recommend m.tacit --user u03 nobody --top 1")["known"].tolist() == ["yes", "no"]
    assert "No clicks by 'nobody'" in shell.err
    assert (shell.frame("recommend m.tacit --basket 001 004 --top 3")["item"] % 3 == 1).all()
    assert (shell.frame("recommend m.tacit --similar 002")["item"] % 3 == 2).all()
    assert "NDCG" in shell("inspect m.tacit")
    assert shell.json("inspect m.tacit")["held_out"] == model.scores_.to_dict("index")
    assert "tacitfit recommend" in shell.error("predict m.tacit log.csv")


@pytest.mark.parametrize(
    ("columns", "header", "flags"),
    [
        (["user", "item", "seconds"], ["user", "item", "timestamp"], ""),
        (["user", "item", "seconds"], False, ""),
        (["user", "item", "seconds"], ["a", "b", "c"], "--entries a b c"),
        (["date", "user", "item"], ["a", "b", "c"], ""),
        (["item", "price", "date", "user"], ["StockCode", "UnitPrice", "InvoiceDate", "CustomerID"], ""),
        (["item", "price", "date", "user"], ["a", "b", "c", "d"], "--clicks d a"),
    ],
)
def test_a_column_of_times_is_never_a_rating(shell, log, columns, header, flags):
    seconds = 1_600_000_000 + 3600 * log.index
    expected = tacitfit.Recommender().fit(log.user, log.item, times=seconds).recommend(n=2)
    log = log.assign(seconds=seconds, date=pd.to_datetime(seconds, unit="s"), price=log.index % 7 + 0.5)
    log[columns].to_csv("timed.csv", index=False, header=header)
    lists = shell.frame(f"recommend timed.csv --top 2 {flags}", dtype=AS_TEXT)
    assert lists["score"].tolist() == pytest.approx(expected["score"].tolist())
    assert "the latest clicks" in shell.err


def test_clicks_as_a_table_a_constant_rating_or_with_no_header(shell, log):
    expected = shell("recommend log.csv")
    pd.crosstab(log.user, log.item).to_csv("table.csv")
    log.assign(rating=1).to_csv("ones.csv", index=False)
    log.to_csv("bare.csv", index=False, header=False)
    assert [shell(f"recommend {name}.csv") for name in ("table", "ones", "bare")] == [expected] * 3


def test_guests_and_returns_in_a_shops_log(shell, log):
    more = pd.DataFrame({"user": ["", "u00"], "item": ["003", "001"], "quantity": [1, -2]})
    pd.concat([log.assign(quantity=1), more]).to_csv("shop.csv", index=False)
    lists = shell.frame("recommend shop.csv --user u00 --top 30", dtype=AS_TEXT)
    assert len(lists) == 24
    assert "001" not in set(lists["item"])
    assert "Left out 1 row with no 'user'" in shell.err


def test_ids_as_pandas_and_macos_write_them(shell):
    Path("log.csv").write_text("user,item\n1.0,caf\u00e9\n1.0,tea\n2.0,cafe\u0301\n,tea\n", "utf-8")
    lists = shell.frame("recommend log.csv --user 2")
    assert lists[["item", "known"]].to_numpy().tolist() == [["tea", "yes"]]


def test_ratings_are_ranked_by_who_rated_what_if_that_finds_more(shell, log):
    log.assign(stars=np.random.default_rng(0).integers(1, 6, len(log))).to_csv("stars.csv", index=False)
    lists = shell.frame("recommend stars.csv --top 3", dtype=AS_TEXT)
    assert "Ranked by who rated what" in shell.err
    assert list(lists) == ["user", "rank", "item", "prediction", "score"]
    assert follows_taste(lists)
    assert lists["prediction"].between(2, 4).all()
    assert not follows_taste(shell.frame("recommend stars.csv --top 3 --popularity 1", dtype=AS_TEXT))


def test_ratings_are_ranked_by_prediction_if_that_finds_more(shell, ratings):
    lists = shell("recommend ratings.csv --top 2")
    assert "Ranked by predicted rating" in shell.err
    assert lists == shell("recommend ratings.csv --top 2 --popularity 1")


def test_mistakes_are_named_and_nothing_is_written(shell, log):
    assert "--popularity is for ratings" in shell.error("recommend log.csv --popularity 0")
    assert "no item '999'" in shell.error("recommend log.csv --similar 999 --model m.tacit")
    assert "different columns" in shell.error("recommend log.csv --clicks user user")
    log.assign(day=["01/02/2024", "03/04/2024"] * 225).to_csv("days.csv", index=False)
    assert "day or the month" in shell.error("recommend days.csv")
    assert not Path("m.tacit").exists()
