"""Every likelihood by its name. The config, the kernel and the tests over all families read these entries."""

from shapdist.families import amounts, classes, counts
from shapdist.families.base import Family, Likelihood
from shapdist.families.beta import Beta
from shapdist.families.binomial import Binomial
from shapdist.families.cox import Cox
from shapdist.families.hurdle import Hurdle

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        amounts.Gaussian(),
        Binomial(),
        counts.Poisson(),
        counts.QuasiPoisson(),
        counts.Geometric(),
        counts.NegativeBinomial(),
        amounts.Gamma(),
        amounts.InverseGaussian(),
        amounts.Tweedie(),
        Beta(),
        counts.ZeroTruncated(counts.Poisson()),
        counts.ZeroTruncated(counts.NegativeBinomial()),
        classes.OrderedLogit(),
        classes.MultinomialLogit(),
    )
}

HURDLES = {
    name: Hurdle(name, FAMILIES["binomial"], FAMILIES[positive], single)
    for name, positive, single in (
        ("hurdle_poisson", "truncated_poisson", "quasipoisson or negative_binomial"),
        ("hurdle_negative_binomial", "truncated_negative_binomial", "quasipoisson or negative_binomial"),
        ("hurdle_gamma", "gamma", "tweedie"),
    )
}

COX = Cox()

# The likelihoods that are sums over rows, and then all that a config may name.
NAMES = (*FAMILIES, *HURDLES)
ALL_NAMES = (*NAMES, COX.name)


def single_family(name: str) -> Family:
    """The family of one model, which is never a hurdle."""
    return COX if name == COX.name else FAMILIES[name]


def family_of(name: str) -> Likelihood:
    return HURDLES[name] if name in HURDLES else single_family(name)
