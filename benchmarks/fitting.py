"""Fitting the classical models, beside the peers."""

from functools import partial

from benchmarks.contenders import cmfrec, cornac, lenskit, ours, surprise
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench
from benchmarks.harness.jobs import Job, Ours, compare
from benchmarks.harness.section import Section, Table

ORDER = 30

METHOD = """
    On ml-1m: about 900,000 training ratings, and RMSE on the other 100,000. Our time includes
    building any index that the fit needs.

    - **Bias**: λ = 10. The peer is cmfrec's `MostPopular(user_bias=True)`.
    - **ALS**: 64 factors, 10 iterations, a penalty of 0.06 times each row's count, by conjugate
      gradients or, for exact ALS, Cholesky. cmfrec works in float32 with no final exact pass.
    - **SGD**: 64 factors, 20 epochs, a count penalty of 0.05. The peers step by 0.01.
    - **kNN**: k = 40, Pearson; the time covers the fit and all test predictions. Baseline-centred
      is `centering="baseline"`.
    - **Whole process**: `foretaste evaluate train.csv --test test.csv --model factors` against a
      Surprise script with `SVD(n_factors=64)`, from start-up to exit. Rows are sorted by user,
      which suits Surprise.
"""

FACTORS = partial(ours.fit, "LatentFactors", **ours.ALS)


def _knn(name: str, title: str, rmse: float) -> Job:
    plain = partial(ours.fit_and_predict, name, k=40)
    centred = partial(plain, centering="baseline")
    peers = {"Cornac": cornac.knn, "LensKit": lenskit.knn, "Surprise": surprise.knn}
    return Job(
        title,
        [Ours(plain, {"Cornac": 25}), Ours(centred, {"Cornac": 25}, rmse, "baseline-centred")],
        {peer: partial(knn, name) for peer, knn in peers.items()},
    )


JOBS = {
    "bias": Job(
        "Bias",
        [Ours(partial(ours.fit, "Bias", regularization=10), {"cmfrec": 2}, rmse=0.907)],
        {"cmfrec": partial(cmfrec.bias, regularization=10)},
        chart_label="Bias",
    ),
    "als": Job(
        "ALS",
        [Ours(partial(FACTORS, solver="als"), {"cmfrec": 5}, rmse=0.849)],
        {"cmfrec": partial(cmfrec.als, exact=False)},
        chart_label="ALS",
    ),
    "als-exact": Job(
        "Exact ALS",
        [Ours(partial(FACTORS, solver="als-exact"), {"LensKit": 4, "cmfrec": 20}, rmse=0.849)],
        {"LensKit": lenskit.als, "cmfrec": partial(cmfrec.als, exact=True)},
        chart_label="Exact ALS",
    ),
    "sgd": Job(
        "SGD",
        [
            Ours(
                partial(FACTORS, solver="sgd", iterations=20, regularization=0.05),
                {"Cornac": 3},
                rmse=0.846,
            )
        ],
        {"Cornac": cornac.sgd, "Surprise": surprise.sgd},
        chart_label="SGD",
    ),
    "item-knn": _knn("ItemKNN", "Item kNN", rmse=0.846),
    "user-knn": _knn("UserKNN", "User kNN", rmse=0.866),
    "whole-process": Job(
        "Whole process",
        [Ours(ours.whole_process, {"Surprise": 2})],
        {"Surprise": surprise.whole_process},
    ),
}


def run(bench: Bench) -> Section:
    splits.write_csv_files()
    rows, points = compare(bench, [JOBS[bench.job]])
    return Section("Fitting", METHOD, [Table("", rows)], points)
