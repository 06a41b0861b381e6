"""What a comparison means, in sentences, for the terminal and the report alike."""

from foretaste.errors import counted
from foretaste.evaluation.metrics import CONFIDENCE, FEWEST_USERS, Estimate
from foretaste.evaluation.results import Evaluation

MANY_FALLBACKS = 0.1
METRIC_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "log_loss": "log loss",
    "ndcg": "nDCG",
    "precision": "precision",
    "recall": "recall",
    "hit_rate": "hit rate",
    "map": "MAP",
    "mrr": "MRR",
}


def on_ratings(evaluation: Evaluation) -> list[str]:
    """Who has the lowest RMSE, whether that is more than chance, and by how much it beats bias."""
    if not evaluation.by_rmse:
        return []
    (leader, *others), names = evaluation.by_rmse, evaluation.names
    claim = "the lowest RMSE," if others else "an RMSE of"
    sentences = [
        f"{names[leader]} has {claim} {_figure(evaluation.estimate('rmse', leader))}.",
        *_on_the_lead(evaluation, "rmse", leader, others),
    ]
    shares = [
        f"{gap / evaluation.estimate('rmse', model).value:.2%} below {names[model]}"
        for model in others
        if names[model] in ("bias", "mean")
        and (gap := evaluation.lead("rmse", leader, model).value) > 0
    ]
    if shares:
        sentences.append(f"Its error is {_joined(shares)}.")
    if (share := evaluation.table["fallback_share"][leader] or 0) >= MANY_FALLBACKS:
        sentences.append(
            f"{share:.0%} of its answers were fallbacks, for unknown ids or lack of neighbours."
        )
    return sentences


def on_lists(evaluation: Evaluation) -> list[str]:
    """Whose lists are best, whether that is more than chance, and whether they beat popularity."""
    if not evaluation.by_lists:
        return []
    metric, popularity = evaluation.procedure.list_metric, evaluation.popularity
    leader, *others = _models_by_lists(evaluation)
    name = f"{METRIC_NAMES[metric]}@{evaluation.procedure.cutoffs[0]}"
    sentences = [
        f"On the lists of {counted(evaluation.n_listed_users, 'user')}, {evaluation.names[leader]} "
        + (f"has the highest {name} of the models," if others else f"reaches {name}")
        + f" {_figure(evaluation.estimate(metric, leader))}.",
        *_on_the_lead(evaluation, metric, leader, others),
    ]
    baseline = f"Popularity reaches {evaluation.estimate(metric, popularity).value:.4f}"
    ahead, behind = (
        evaluation.lead(metric, *pair) for pair in ((leader, popularity), (popularity, leader))
    )
    if ahead.is_above_zero:
        return [*sentences, f"{baseline}, which is {_behind(ahead)}."]
    if behind.is_above_zero:
        return [*sentences, f"{baseline}, and so beats every model: the gap is {_figure(behind)}."]
    return [*sentences, f"{baseline}, and no model is clearly better than that."]


def winners(evaluation: Evaluation) -> dict[str, str]:
    """The model to fit, by its purpose. One serves both unless other lists are really better."""
    names, whole = evaluation.names, f"on all {evaluation.data.noun}s"
    if not evaluation.by_lists:
        return {whole: names[evaluation.by_rmse[0]]}
    lister = _models_by_lists(evaluation)[0]
    if not evaluation.by_rmse:
        return {whole: names[lister]}
    predictor = evaluation.by_rmse[0]
    if evaluation.lead(evaluation.procedure.list_metric, lister, predictor).is_above_zero:
        return {"for predictions": names[predictor], "for lists": names[lister]}
    return {"for both predictions and lists": names[predictor]}


def _models_by_lists(evaluation: Evaluation) -> list[int]:
    return [model for model in evaluation.by_lists if model != evaluation.popularity]


def _on_the_lead(evaluation: Evaluation, metric: str, leader: int, others: list[int]) -> list[str]:
    if evaluation.estimate(metric, leader).interval is None:
        return [f"With under {FEWEST_USERS} users in the test, that may be chance."]
    leads = {model: evaluation.lead(metric, leader, model) for model in others}
    if tied := [evaluation.names[model] for model in others if not leads[model].is_above_zero]:
        return [f"Its lead over {_joined(tied)} may be chance."]
    return [f"Its lead is real: {evaluation.names[m]} is {_behind(leads[m])}." for m in others[:1]]


def _figure(estimate: Estimate) -> str:
    return f"{estimate.value:.4f}{_span(estimate)}"


def _behind(gap: Estimate) -> str:
    return f"{gap.value:.4f} behind{_span(gap)}"


def _span(estimate: Estimate) -> str:
    if (ends := estimate.interval) is None:
        return ""
    return f" ({CONFIDENCE:.0%} interval {ends[0]:.4f} to {ends[1]:.4f})"


def _joined(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
