"""A few words on each column and each baseline."""

from foretaste.evaluation.readable import COVERAGE

COLUMNS = {
    "rmse": "The typical error of a prediction, in the ratings' units. Lower is better.",
    "mae": "The mean size of the errors. Large ones count less than in RMSE.",
    "log loss": "How surprised the model was by the true ratings. Lower is better.",
    "fallbacks": "Predictions for an unknown id, or without neighbours.",
    COVERAGE: "Ratings inside the model's interval of that level, ends included, so on a "
    "scale of steps it should be more.",
    "ndcg": "Hits, counting more near the top; a perfect list has 1.",
    "precision": "The share of the list that is hits.",
    "recall": "The share of the user's possible hits that is in the list.",
    "hit rate": "The share of lists with a hit.",
    "map": "The precision down to each hit, averaged over the user's possible hits.",
    "mrr": "1 over the rank of the first hit, or 0 without one.",
    "novelty": "How rare the listed items are, in bits: 1 more means half as many users.",
    "catalogue": "The share of all items that is in any list.",
    "±": "Half the width of the 95% interval, from resampling users.",
    "gap": "The distance from the first row.",
    "real": "Whether the gap is more than chance. All models met the same users, so a gap is "
    "known far more exactly than ± suggests.",
    "fit s": "Seconds to fit.",
    "predict s": "Seconds to predict the test ratings.",
}

BASELINES = {
    "mean": "A baseline that predicts the mean of all ratings for everyone.",
    "bias": "A baseline that adds an offset for the user and one for the item to the mean.",
    "popularity": "A baseline that lists the items that most users had, less the user's own.",
    "popular": "A baseline like popularity, which favours recent events where there are times.",
}
