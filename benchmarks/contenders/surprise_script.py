"""What a Surprise user writes to get from two CSV files to a printed RMSE."""

import sys

from surprise import SVD, Dataset, Reader, accuracy
from surprise.model_selection import PredefinedKFold

reader = Reader(line_format="user item rating", sep=",", skip_lines=1, rating_scale=(1, 5))
files = Dataset.load_from_folds([(sys.argv[1], sys.argv[2])], reader)
train, test = next(PredefinedKFold().split(files))
print(accuracy.rmse(SVD(n_factors=64, random_state=0).fit(train).test(test), verbose=False))
