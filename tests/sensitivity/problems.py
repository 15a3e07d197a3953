"""Models whose indices are known. The tests and the benchmark share them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import shapdist

INDICES = ["shapley", "sobol_first", "sobol_total"]
SIGMA = 0.6 ** abs(np.subtract.outer(range(8), range(8)))
BETA = np.array([4, -3, 2, 0, 1, 1, -2, 3.0])
G_WEIGHTS = np.array([0, 1, 4.5, 9, 99, 99])


@dataclass(frozen=True)
class Problem:
    model: Callable
    inputs: object
    variance: float
    indices: np.ndarray
    within: tuple[float, float, float]
    keywords: dict = field(default_factory=dict)

    def solve(self, **keywords):
        return shapdist.shapley_effects(self.model, self.inputs, **self.keywords | keywords)


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * np.square(np.square(x[:, 2]))) + 7 * np.sin(x[:, 1]) ** 2


def g_function(x):
    return np.prod((abs(4 * x - 2) + G_WEIGHTS) / (1 + G_WEIGHTS), axis=1)


def linear(x):
    return x @ BETA


def power_product(x):
    return np.exp(np.log(x) @ BETA / 10)


def sum_and_product(x):
    return x[:, 0] + x[:, 1] * x[:, 2]


def _rows(*texts):
    return np.array([text.split() for text in texts], dtype=float)


PROBLEMS = {
    "ishigami": Problem(
        ishigami,
        [stats.uniform(-np.pi, 2 * np.pi)] * 3,
        13.844588,
        _rows(".435747 .442411 .121842", ".313905 .442411 0", ".557589 .442411 .243684"),
        (0.02, 0.02, 0.02),
    ),
    "g-function": Problem(
        g_function,
        [stats.uniform()] * 6,
        0.465327,
        _rows(
            ".751651 .210514 .028886 .008773 .000088 .000088",
            ".716343 .179086 .023681 .007163 .000072 .000072",
            ".787257 .242233 .034322 .010462 .000105 .000105",
        ),
        (0.005, 0.005, 0.005),
    ),
    "linear": Problem(
        linear,
        stats.multivariate_normal(np.zeros(8), SIGMA),
        23.580262,
        _rows(
            ".386534 .084551 .099901 .041012 .067809 .050203 .042244 .227746",
            ".412298 .036683 .203410 .153223 .190312 .142680 .040112 .265800",
            ".434261 .179612 .079827 0 .019957 .019957 .079827 .244272",
        ),
        (0.005, 0.005, 0.005),
    ),
    "copula": Problem(
        power_product,
        [stats.lognorm(1)] * 8,
        0.336640,
        _rows(
            ".388208 .089157 .098248 .038429 .065311 .048300 .043742 .228605",
            ".383959 .032669 .184765 .138351 .172599 .128671 .035737 .243236",
            ".463344 .197410 .088771 0 .022350 .022350 .088771 .266455",
        ),
        (0.03, 0.03, 0.03),
        {"correlation": SIGMA},
    ),
    "truncated": Problem(
        sum_and_product,
        shapdist.TruncatedNormal(
            [0, 0, 0], [[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]], [-1, 0, -2], [2, 3, 1]
        ),
        0.705287,
        _rows(".534497 .135410 .330093", ".471366 .083850 .148005", ".590181 .179524 .504734"),
        (0.03, 0.08, 0.08),
    ),
    "order two": Problem(
        sum_and_product,
        [stats.norm()] * 4,
        2,
        _rows(".5 .25 .25 0", ".5 0 0 0", ".5 .5 .5 0"),
        (0.03, 0.03, 0.03),
        {"max_order": 2},
    ),
}
