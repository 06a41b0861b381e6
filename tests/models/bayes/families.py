"""Simulated ratings of the kinds that mislead a model. Each gives a table and its scale."""

import numpy as np
import polars as pl

USERS, ITEMS = 500, 150
CUTS = [-1.6, -0.9, -0.1, 0.8]


def tastes(random, ratings_each=16, users=USERS):
    """Skewed activity and popularity, and a latent value with biases, three factors and noise."""
    activity, popularity = random.lognormal(0, 0.7, (users, 1)), random.lognormal(0, 0.7, ITEMS)
    chances = activity * popularity
    user, item = (
        random.random(chances.shape) < chances * ratings_each / ITEMS / chances.mean()
    ).nonzero()
    truth = random.normal(0, 0.45, (users, 3)) @ random.normal(0, 0.45, (3, ITEMS))
    truth += random.normal(0, 0.45, (users, 1)) + random.normal(0, 0.45, ITEMS)
    return user, item, truth[user, item] + random.normal(0, 0.7, len(user))


def table(user, item, rating):
    return pl.DataFrame({"user": user, "item": item, "rating": np.asarray(rating, float)})


def constant_users(share, rating):
    def family(random):
        user, item, latent = tastes(random)
        is_constant = random.random(USERS) < share
        return table(user, item, np.where(is_constant[user], rating, 1 + np.digitize(latent, CUTS)))

    return family


def accounts_that_love_everything(random):
    user, item, latent = tastes(random)
    accounts = table(USERS + np.arange(3).repeat(ITEMS), np.tile(range(ITEMS), 3), [5] * 3 * ITEMS)
    return pl.concat([table(user, item, 1 + np.digitize(latent, CUTS)), accounts])


def rare_ones(random):
    user, item, latent = tastes(random, 40)
    return table(user, item, latent > np.quantile(latent, 0.98))


def j_shaped(random):
    user, item, latent = tastes(random, 4, 2000)
    return table(user, item, 1 + np.digitize(latent, np.quantile(latent, [0.13, 0.18, 0.25, 0.4])))


def pure_noise(random):
    user, item, _ = tastes(random)
    return table(user, item, random.integers(1, 6, len(user)))


def pareto(random):
    user, item, latent = tastes(random)
    return table(user, item, _pareto(latent, random))


def pareto_noise(random):
    user, item, _ = tastes(random)
    return table(user, item, 1 + random.pareto(1.5, len(user)))


def continuous_with_constant_users(random):
    user, item, latent = tastes(random)
    return table(user, item, np.where(random.random(USERS)[user] < 0.1, 0.25, latent))


def _pareto(latent, random):
    """Values of shape 1.5, in the order of the latent ones."""
    return np.sort(1 + random.pareto(1.5, len(latent)))[latent.argsort().argsort()]


FAMILIES = {
    **{
        f"{share:.0%} always give {rating}": constant_users(share, rating)
        for rating in (5, 3)
        for share in (0.02, 0.1, 0.5)
    },
    **{
        family.__name__: family
        for family in (
            accounts_that_love_everything,
            rare_ones,
            j_shaped,
            pure_noise,
            pareto,
            pareto_noise,
            continuous_with_constant_users,
        )
    },
}
