"""`tacitfit recommend`: the best unseen items for each user."""

import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import tacitfit
from tacitfit._cli.cluster import cluster_client
from tacitfit._cli.common import running_arguments, table_result
from tacitfit._cli.matrix.hole_reading import read_holes
from tacitfit._cli.matrix.new_entries import as_labels
from tacitfit._cli.result import Result
from tacitfit._io.writing import check_outputs, check_table_ending
from tacitfit._notes import listing, note


def run(args: Namespace, notes: list[str]) -> Result:
    check_outputs([args.out], [args.file])
    check_table_ending(args.out)
    model = _saved_model(args.file) if _is_model(args.file) else _fitted_model(args)
    known = set(map(str, model.row_ids_))
    if strangers := [user for user in args.user if user not in known]:
        note(
            f"No ratings by {listing(strangers)}, so they get the items that are liked by people in general."
        )
    users = as_labels(args.user, model.row_ids_) if args.user else None
    lists = model.recommend(users, n=args.top, min_count=args.min_count, popularity=args.popularity)
    if lists.empty:
        note(f"These users have rated every item that has {args.min_count} ratings or more (--min-count).")
    return table_result(lists.astype({"user": str, "item": str}), args)


def _is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.suffix.lower() == ".tacit"
    with zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()


def _saved_model(path: Path) -> Any:
    if not hasattr(model := tacitfit.load(path), "recommend"):
        raise ValueError(
            f"{path} is a {type(model).__name__}; recommend needs a model from 'complete --model'."
        )
    return model


def _fitted_model(args: Namespace) -> Any:
    holes = read_holes(args, with_categories=False)
    with cluster_client(args.scheduler) as client:
        return holes.fit(tacitfit.MatrixCompleter(**running_arguments(args)), client)
