"""`tacitfit recommend`: the best unseen items for each user."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import tacitfit
from tacitfit._cli.clicks import LogFile, read_log
from tacitfit._cli.cluster import cluster_client
from tacitfit._cli.common import running_arguments, table_result, written
from tacitfit._cli.matrix.entry_holes import EntryHoles
from tacitfit._cli.matrix.new_entries import as_labels
from tacitfit._cli.result import Result
from tacitfit._clicks.fitting import hold_out
from tacitfit._features.origin import attach_origin
from tacitfit._io.entries import Entries
from tacitfit._io.writing import check_model_output, check_outputs, check_table_ending
from tacitfit._notes import counted, gathered_notes, listing, note
from tacitfit._storage.container import is_model

_RATED_BY = 3  # the default --min-count for ratings, since fewer give no prediction to rely on
_WELL_RATED = 0.75  # the quantile of the ratings from which an item counts as one to find


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out, args.model], [args.file])
    check_table_ending(args.out)
    check_model_output(args.model)
    is_saved = is_model(args.file) or args.file.suffix.lower() == ".tacit"
    with cluster_client(None if is_saved else args.scheduler) as client:
        ranker, completer = _saved_models(args) if is_saved else _fitted_models(read_log(args), args, client)
    lists = _lists(ranker, completer, args)
    if args.model:
        ranker.save(args.model)
    result = table_result(lists.astype({name: str for name in ("user", "item") if name in lists}), args)
    if ranker is completer:
        summary, data = [], {}
    else:
        summary = [str(ranker.summary())] * (not is_saved and completer is None)
        data = {"held_out": ranker.scores_.to_dict("index")}
    others = [*summary, *written(model=args.model)]
    if args.out:
        return Result("\n\n".join([*others, result.text]), result.data | data)
    notes += others * (not args.json)  # stdout holds only the lists
    return Result(result.text, result.data | data)


def _saved_models(args: Namespace) -> tuple[Any, Any]:
    """The model that ranks, and the one that predicts ratings, if any."""
    if not hasattr(model := tacitfit.load(args.file), "recommend"):
        raise ValueError(
            f"{args.file} is a {type(model).__name__}; recommend needs a model from 'recommend --model' "
            "or 'complete --model'."
        )
    model.set_params(n_jobs=args.threads)
    is_completer = isinstance(model, tacitfit.MatrixCompleter)
    if is_completer and _is_for_items(args):
        raise ValueError(f"--basket and --similar need a Recommender, and {args.file} is a MatrixCompleter.")
    if not is_completer:
        _refuse_flags(args, "popularity")
    return model, model if is_completer else None


def _fitted_models(log: LogFile, args: Namespace, client: Any) -> tuple[Any, Any]:
    if log.holes is None:
        _refuse_flags(args, "popularity", "device", "scheduler")
    if _is_for_items(args) and args.popularity is not None:
        raise ValueError(
            "--popularity ranks by a user's predicted ratings, so not with --basket or --similar."
        )
    if log.holes is None or _is_for_items(args):
        return _recommender(args).fit(log.frame), None
    completer = log.holes.fit(tacitfit.MatrixCompleter(**running_arguments(args)), client)
    attach_origin(completer, log.holes.origin)
    if args.popularity is None and _clicks_find_more(log.frame, args, client):
        return _recommender(args).fit(log.frame), completer
    return completer, completer


def _is_for_items(args: Namespace) -> bool:
    return bool(args.basket) or args.similar is not None


def _refuse_flags(args: Namespace, *flags: str) -> None:
    for flag in flags:
        if getattr(args, flag) is not None:
            raise ValueError(f"--{flag} is for ratings, and {args.file} has clicks.")


def _recommender(args: Namespace) -> Any:
    return tacitfit.Recommender(n_jobs=args.threads, random_state=args.seed, verbose=args.verbose)


def _clicks_find_more(ratings: pd.DataFrame, args: Namespace, client: Any) -> bool:
    """Whether a Recommender's lists hold more of the held-out well-rated items than a completer's."""
    ratings = ratings.drop_duplicates(["user", "item"], keep="last").sort_values(["user", "item"])
    times = pd.factorize(ratings["time"], sort=True)[0] if "time" in ratings else None
    counts = np.bincount(pd.factorize(ratings["user"])[0])
    is_held_out = hold_out(counts, times, np.random.default_rng(args.seed))
    given, values = ratings[~is_held_out], ratings["rating"]
    liked = ratings[is_held_out & (values >= values.quantile(_WELL_RATED)) & (values > values.min())]
    if liked.empty:
        return False
    entries = EntryHoles(Entries(*(given[name].to_numpy() for name in ("user", "item", "rating"))))
    with gathered_notes():  # those of the fits to all ratings are told
        completer = entries.fit(tacitfit.MatrixCompleter(**running_arguments(args)), client)
        asked = {"n": args.top, "min_count": args.min_count or _RATED_BY}
        by_clicks, by_ratings = (
            len(
                liked.merge(model.recommend(liked["user"].unique(), **asked)[["user", "item"]].astype(object))
            )
            for model in (_recommender(args).fit(given), completer)
        )
    ways = ["who rated what", "predicted rating"][:: 1 if by_clicks > by_ratings else -1]
    note(
        f"Ranked by {ways[0]}, which found {max(by_clicks, by_ratings):,} of "
        f"{counted(len(liked), 'held-out well-rated item')}; {ways[1]} found {min(by_clicks, by_ratings):,}."
    )
    return by_clicks > by_ratings


def _lists(ranker: Any, completer: Any, args: Namespace) -> pd.DataFrame:
    min_count = args.min_count or (1 if completer is None else _RATED_BY)
    if args.similar is not None:
        return ranker.similar_items(as_labels([args.similar], ranker.item_ids_)[0], args.top)
    if args.basket:
        lists = ranker.recommend_for(as_labels(args.basket, ranker.item_ids_), args.top, min_count=min_count)
    else:
        ids = ranker.user_ids_ if completer is None else completer.row_ids_
        if strangers := sorted(set(args.user) - set(map(str, ids)), key=args.user.index):
            what = "clicks" if completer is None else "ratings"
            note(f"No {what} by {listing(strangers)}, so they get the items that people like in general.")
        options = {} if args.popularity is None else {"popularity": args.popularity}
        lists = ranker.recommend(
            as_labels(args.user, ids) if args.user else ids, args.top, min_count=min_count, **options
        )
    if lists.empty:
        note(f"Nothing is left among the items with {counted(min_count, 'user')} or more (--min-count).")
    if completer is None:
        return lists.assign(known=np.where(lists["known"], "yes", "no"))
    if ranker is not completer:
        lists.insert(3, "prediction", completer.predict_entries(lists["user"], lists["item"]))
    return lists.drop(columns="known", errors="ignore")
