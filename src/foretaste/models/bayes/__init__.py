"""The default model: latent factors whose penalties are inferred by Gibbs sampling."""

from foretaste.models.bayes.model import BayesianFactors

__all__ = ["BayesianFactors"]
