import warnings

import polars as pl

import foretaste as ft


def test_reading_fitting_and_writing_use_no_unstable_part_of_polars(tmp_path):
    ft.datasets.simulate(150_000).to_frame().write_csv(tmp_path / "ratings.csv")
    with pl.Config(warn_unstable=True), warnings.catch_warnings():
        warnings.simplefilter("error", pl.exceptions.UnstableWarning)
        model = ft.Bias().fit(tmp_path / "ratings.csv", ranker=None)
        model.export(tmp_path / "tables")
        assert len(model.recommend(n=1)) == len(model.users_)
