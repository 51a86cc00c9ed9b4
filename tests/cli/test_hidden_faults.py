"""Files that would give a wrong answer without a word."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import tacitfit
from tacitfit._cli.arguments import parse_arguments
from tacitfit._cli.sparse.training import prepare
from tacitfit._notes import gathered_notes

N = 100
COUNTER = np.arange(1, N + 1)


@pytest.fixture
def data():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 4)).round(3), columns=list("abcd"))
    return frame.assign(y=(3 * frame["a"] + 2 * frame["d"]).round(3))


@pytest.fixture
def prepared(shell):
    """Return what `fit` gives the estimator for a frame."""

    def prepared(frame, flags="--target y", index=False):
        frame.to_csv("data.csv", index=index)
        with gathered_notes():
            return prepare(parse_arguments(shlex.split(f"fit data.csv {flags}")))

    return prepared


@pytest.fixture
def fitted(shell):
    """Return the terms of the model that `fit` makes of a frame, with its notes and remarks as one text."""

    def fitted(frame, flags=""):
        frame.to_csv("data.csv", index=False)
        result = shell.json(f"fit data.csv --target y --out m.tacit {flags}")
        return [each["column"] for each in result["chosen"]], "\n".join(result["notes"] + result["remarks"])

    return fitted


def is_aligned(training):
    return np.allclose(training.target.y, 3 * training.X["a"] + 2 * training.X["d"], atol=1e-3)


@pytest.mark.parametrize(
    ("row_names", "label_names"),
    [
        (np.delete(np.arange(1, N + 2), 4), COUNTER),
        (COUNTER, np.delete(np.arange(1, N + 2), 4)),
        ([f"s{number}" for number in range(N)], COUNTER),
        (COUNTER - 1, COUNTER),
        (COUNTER, COUNTER),
    ],
    ids=["gap in data", "gap in labels", "text", "from 0 and from 1", "both fresh"],
)
def test_a_counter_is_matched_by_order(shell, data, row_names, label_names):
    data["y"].set_axis(label_names).to_csv("y.csv")
    data.drop(columns="y").set_axis(row_names).to_csv("data.csv")
    result = shell.json("fit data.csv --labels y.csv")
    assert result["n_rows"] == N and "Left out 'column 1'" in str(result["notes"])
    assert [each["weight"] for each in result["chosen"]] == pytest.approx([3, 2])


def test_a_subset_under_its_old_numbers_is_matched_by_id(prepared, data):
    data["y"].to_csv("y.csv")
    training = prepared(data.drop(columns="y").sample(60, random_state=0), "--labels y.csv", index=True)
    assert len(training.X) == 60 and is_aligned(training)


@pytest.mark.parametrize("match", ["id", "order"])
def test_shuffled_numbers_beside_a_counter_need_the_flag(prepared, data, match):
    shuffled = data.sample(frac=1, random_state=0)
    (data if match == "id" else shuffled.reset_index())["y"].to_csv("y.csv")
    with pytest.raises(ValueError, match=r"--match id.*--match order"):
        prepared(shuffled.drop(columns="y"), "--labels y.csv", index=True)
    assert is_aligned(prepared(shuffled.drop(columns="y"), f"--labels y.csv --match {match}", index=True))


def test_two_counters_of_different_lengths_need_the_flag(prepared, data):
    data["y"].drop(4).reset_index(drop=True).to_csv("y.csv")
    with pytest.raises(ValueError, match="--match id"):
        prepared(data.drop(columns="y"), "--labels y.csv", index=True)


def test_a_target_of_whole_numbers_is_never_taken_for_ids(prepared, data):
    pd.DataFrame({"rank": COUNTER[::-1]}).to_csv("y.csv", index=False)
    training = prepared(data.set_axis(COUNTER), "--labels y.csv", index=True)
    assert training.target.y.tolist() == COUNTER[::-1].tolist()


def test_a_bare_matrix_takes_labels_that_have_a_counter(shell, data):
    np.save("X.npy", data[list("abcd")])
    data["y"].to_csv("y.csv")
    assert shell.json("fit X.npy --labels y.csv")["targets"] == ["y"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("No", COUNTER),
        ("row.names", np.random.default_rng(0).permutation(COUNTER) + 500),
        ("X", COUNTER * 3 // 2),
    ],
)
def test_a_counter_is_left_out_until_it_is_put_back(fitted, data, name, values):
    frame = data.assign(**{name: values, "y": (data["y"] + values / 10).mask(COUNTER % 7 == 0)})
    terms, notes = fitted(frame)
    assert name not in terms and f"Left out {name!r}" in notes and "--numeric" in notes
    assert name in fitted(frame, f"--numeric {name}")[0]
    assert name in fitted(frame, f"--keep {name}")[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [("year", COUNTER + 1900), ("x", COUNTER), ("rank", np.roll(COUNTER, 9)), ("dose", COUNTER)],
)
def test_other_whole_numbers_stay(fitted, data, name, values):
    assert name in fitted(data.assign(**{name: values, "y": data["y"] + values}))[0]


def test_a_counter_that_is_the_only_column_stays(fitted, data):
    assert fitted(pd.DataFrame({"No": COUNTER, "y": data["y"] + COUNTER}))[0] == ["No"]


@pytest.mark.parametrize(
    ("column", "level", "codes"),
    [
        *(("a", 20, codes) for codes in ([-999], [9999, -99], [-999, -998], [77], [-99.9])),
        *[("y", 0, [999]), ("a", 1e5, [-9]), ("a", 30, [99])],
    ],
)
def test_a_usual_code_is_a_missing_cell_unless_the_flag_keeps_it(fitted, data, column, level, codes):
    data[column] = (level + data[column] * max(1, level / 8)).round(3)
    is_coded = COUNTER <= 6
    fitted(data.assign(**{column: data[column].mask(is_coded)}))
    expected = tacitfit.load("m.tacit").coef_
    data.loc[is_coded, column] = codes * (6 // len(codes))
    assert f"in {column!r} as missing" in fitted(data)[1]
    np.testing.assert_array_equal(tacitfit.load("m.tacit").coef_, expected)
    assert "as missing" not in fitted(data, f"--numeric {column}")[1]
    assert not np.allclose(tacitfit.load("m.tacit").coef_, expected)


def test_an_extreme_that_repeats_and_is_no_usual_code_gets_a_remark(fitted, data):
    data["b"] = (50 + 12 * data["b"]).mask(COUNTER < 7, -1)
    assert "add --missing -1" in fitted(data)[1]
    assert "repeats" not in fitted(data, "--missing -1")[1]


def test_a_code_in_a_bare_matrix_is_filled_when_it_is_named(shell, data):
    X = data[list("abcd")].assign(a=data["a"].mask(COUNTER < 6, -999)).to_numpy()
    np.save("X.npy", X)
    np.save("y.npy", data["y"])
    shell("fit X.npy --labels y.npy --missing -999 --out m.tacit")
    predicted = shell.frame("predict m.tacit X.npy")["prediction"]
    assert predicted.abs().max() < 20 and np.corrcoef(predicted[5:], data["y"][5:])[0, 1] > 0.8


def test_a_table_takes_kept_covariates_from_its_labels(shell, data):
    data.index = pd.Index([f"s{number}" for number in COUNTER], name="sample")
    data[list("bcd")].T.to_csv("genes.csv")
    data[["a", "y"]][::-1].to_csv("samples.csv")
    shell("fit genes.csv --transpose --labels samples.csv --target y --keep a --out m.tacit")
    predicted = shell.frame("predict m.tacit genes.csv --transpose --labels samples.csv")["prediction"]
    expected = tacitfit.SparseRegressor(keep="a").fit(data[list("bcda")], data["y"])
    np.testing.assert_allclose(predicted, expected.predict(data[list("bcda")]), atol=1e-6)


def test_an_id_under_any_name_is_known_by_its_rows_being_alike(fitted):
    random = np.random.default_rng(0)
    horse = random.integers(120, size=360)
    traits = random.normal(size=(120, 5))[horse] + random.normal(0, 0.3, (360, 5))
    frame = pd.DataFrame(traits, columns=list("abcdy")).assign(horse=horse)
    assert "The values of 'horse' repeat" in fitted(frame)[1]
    assert "--fold" not in fitted(frame.assign(y=random.normal(size=360)))[1]


def test_ordinary_columns_get_no_diagnostic(fitted, data):
    random = np.random.default_rng(1)
    frame = data.assign(
        age=random.integers(20, 60, N),
        flag=COUNTER % 9 == 0,
        count=random.poisson(0.5, N),
        amount=random.lognormal(3, 1.5, N) * (COUNTER % 3 > 0),
        capped=data["b"].clip(-1, 1),
        outlier=data["c"].mask(COUNTER == 1, 937),
    )
    notes = fitted(frame.sort_values("age"))[1]
    assert not any(flag in notes for flag in ("--missing", "--fold", "--drop", "--numeric"))


def test_a_missing_mark_holds_for_new_rows_too(shell, data):
    data.assign(a=data["a"].mask(COUNTER < 4, -999)).to_csv("data.csv", index=False)
    shell("fit data.csv --target y --missing -999 --out m.tacit")
    assert shell.frame("predict m.tacit data.csv")["prediction"].abs().max() < 20


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient", np.random.default_rng(0).integers(1, 40, N)),
        ("subject_id", [f"s{number}" for number in np.random.default_rng(0).integers(1, 40, N)]),
        ("mouse", np.tile(np.arange(25) * 7, 4)),
    ],
)
def test_an_id_that_repeats_makes_groups(fitted, data, name, values):
    frame = data.assign(**{name: values})
    assert f"{name!r}" in fitted(frame)[1] and "groups" in tacitfit.load("m.tacit").summary()
    fitted(frame, "--fold-shuffle")
    assert "independent rows" in tacitfit.load("m.tacit").summary()


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        (lambda y: y, lambda y: 1.2 * y + np.sin(COUNTER) / 5),
        (lambda y: y, lambda y: np.exp(-y / 3)),
        (lambda y: y > 3, lambda y: (y > 3) * np.exp(COUNTER / 10)),
        (lambda y: pd.qcut(y, 3, list("LMH")), lambda y: y),
        (lambda y: y > 0, lambda y: np.where(y > 0, np.where(COUNTER % 2, "cured", "home"), "ward")),
        (lambda y: y > 0, lambda y: (y > 0) ^ (COUNTER == 1)),
    ],
    ids=["linear", "monotone", "two classes", "three classes", "categories", "one row off"],
)
def test_a_leak_gets_a_remark(fitted, data, target, leak):
    data = data.drop(columns="d")  # so that the leak has something to add
    assert "leak" not in fitted(data.assign(y=target(data["y"])))[1]
    assert "'after' alone predicts 'y'" in fitted(data.assign(y=target(data["y"]), after=leak(data["y"])))[1]


def test_an_event_of_one_and_two_needs_its_value(shell, prepared, data):
    frame = data.assign(y=data["y"].abs() + 1, status=COUNTER % 2 + 1, start=0.5, site=COUNTER % 3)
    with pytest.raises(ValueError, match="--event-value 2"):
        prepared(frame, "--target y --event status")
    with pytest.raises(ValueError, match="never '3'"):
        prepared(frame, "--target y --event status --event-value 3")
    training = prepared(frame, "--target y --event status --event-value 2.0 --entry start --strata site")
    np.testing.assert_allclose(training.target.y, frame[["start", "y", "status"]] - [0, 0, 1])
    assert training.fit_params["strata"].tolist() == frame["site"].tolist() and list(training.X) == list(
        "abcd"
    )
    frame.assign(start=99).to_csv("late.csv", index=False)
    error = shell.error("fit late.csv --target y --event status --event-value 2 --entry start")
    assert "line 2: 'start' is '99', but the start must come before" in error
    with pytest.raises(ValueError, match="--strata is for survival"):
        prepared(frame, "--target y --strata site")


@pytest.mark.parametrize("source", ["csv", "npy", "python"])
def test_libsvm_columns_are_counted_as_the_file_shows_or_the_flag_says(shell, data, source):
    X, y = data[list("abcd")].to_numpy(copy=True), data["y"].to_numpy()
    data.to_csv("data.csv", index=False)
    np.savez("data.npz", X=X, y=y)
    if source == "python":
        tacitfit.SparseRegressor().fit(X, y).save("m.tacit")
    else:
        shell(f"fit data.{source.replace('npy', 'npz')} --target y --out m.tacit")

    def error(zero_based, flags=""):
        dump_svmlight_file(X, y, "new.svm", zero_based=zero_based)
        return np.abs(shell.frame(f"predict m.tacit new.svm {flags}")["prediction"] - X @ [3, 0, 0, 2]).max()

    assert error(zero_based=True) < 0.05 and error(zero_based=False) < 0.05
    X[:, 0] = 0
    assert error(zero_based=False) < 0.05 and error(zero_based=True, flags="--first-index 0") < 0.05
    assert "--first-index" in shell.error("predict m.tacit new.svm")


def test_a_header_that_was_escaped_is_known_again(shell, data):
    data.rename(columns={"a": "=1+1"}).mask(data > 2.2).to_csv("holes.csv", index=False)
    shell("complete holes.csv --out filled.csv --model m.tacit")
    assert pd.read_csv("filled.csv").columns[0] == "'=1+1"
    pd.testing.assert_frame_equal(shell.frame("predict m.tacit filled.csv"), pd.read_csv("filled.csv"))


def test_an_id_that_is_named_as_a_category_is_a_predictor(fitted, data):
    frame = data.assign(store_id=COUNTER % 20, y=data["y"] + 9 * np.sin(COUNTER % 20))
    assert "store_id=1" not in fitted(frame)[0]
    assert "store_id=1" in fitted(frame, "--categorical store_id")[0]


def test_a_bare_matrix_keeps_the_codes_of_the_columns_that_are_named(shell, data):
    np.savez("data.npz", X=data[list("abcd")].assign(b=data["b"].mask(COUNTER == 1, 999)), y=data["y"])
    assert "999 in 'x1' as missing" in str(shell.json("fit data.npz")["notes"])
    assert "as missing" not in str(shell.json("fit data.npz --numeric x1")["notes"])
    assert "no column 'z'" in shell.error("fit data.npz --numeric z")
