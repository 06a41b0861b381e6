"""LensKit, from its `Dataset`, through its pipelines and batch functions."""

from typing import Any

from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, threads


def als() -> dict[str, float]:
    from lenskit.als import BiasedMFScorer

    dataset, test = _dataset()
    settings = {"embedding_size": 64, "epochs": 10, "regularization": 0.06}

    def work() -> Any:
        scorer = BiasedMFScorer(**settings, user_embeddings="prefer")
        scorer.train(dataset)
        return scorer

    seconds, scorer = best_of(work)
    return {"seconds": seconds, "rmse": _rmse(_predict(scorer, dataset, _by_user(test)), test)}


def knn(name: str) -> dict[str, float]:
    from lenskit import knn

    dataset, test = _dataset()
    pairs = _by_user(test)
    scorer = getattr(knn, f"{name}Scorer")
    seconds, predictions = best_of(lambda: _predict(scorer(max_nbrs=40), dataset, pairs))
    return {"seconds": seconds, "rmse": _rmse(predictions, test)}


def knn_top_ten_all(every: int = 1) -> dict[str, float]:
    from lenskit import batch, topn_pipeline
    from lenskit.knn import ItemKNNScorer

    dataset, _ = _dataset()
    pipeline = topn_pipeline(ItemKNNScorer(max_nbrs=40), n=10)
    pipeline.train(dataset)
    users = dataset.users.ids()[::every].tolist()
    return {"seconds": best_of(lambda: batch.recommend(pipeline, users, 10, n_jobs=threads()))[0]}


def _dataset() -> tuple[Any, Any]:
    from lenskit.data import from_interactions_df

    names = {"user": "user_id", "item": "item_id"}
    train, test = (frame.rename(columns=names) for frame in splits.pandas_frames())
    return from_interactions_df(train), test


def _by_user(test: Any) -> Any:
    from lenskit.data import ItemListCollection

    return ItemListCollection.from_df(test[["user_id", "item_id"]], "user_id")


def _predict(scorer: Any, dataset: Any, pairs: Any) -> Any:
    from lenskit import batch
    from lenskit.pipeline import predict_pipeline
    from lenskit.training import TrainingOptions

    pipeline = predict_pipeline(scorer)
    pipeline.train(dataset, TrainingOptions(retrain=False))
    return batch.predict(pipeline, pairs, n_jobs=threads())


def _rmse(predictions: Any, test: Any) -> float:
    joined = test.merge(predictions.to_df(), how="left", on=["user_id", "item_id"])
    return splits.peer_rmse(joined["score"], joined["rating"], test["rating"].to_numpy())
