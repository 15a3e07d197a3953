"""What every likelihood and every family says of itself. The rest of the package asks, and knows no names."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shapdist.families.domains import NON_NEGATIVE, Domain, Response, Violation
from shapdist.families.weights import Weights

if TYPE_CHECKING:
    from shapdist.families.nuisance import Nuisance

PartName = Literal["zero", "positive"]
# An exposure enters by its log as an offset or as a control, or it divides the response and weights it.
ExposureUse = Literal["offset", "control", "divisor"]
# A row's loss, its derivative in each linear predictor, and the lower triangle of its second derivatives.
RowLoss = tuple[Any, list[Any], list[Any]]


@dataclass(frozen=True)
class Component:
    """One of the models that a likelihood is the product of.

    Attributes
    ----------
    name : which part it is, or None where it is the only one.
    rows : the positions of the rows that it models; None for all.
    response, classes : its own response in those rows, and its labels. None stands for the user's.
    scope : what it says of the response, to end the sentence "It is the same in every row".
    """

    family: "Family"
    link: str
    exposure: ExposureUse
    name: PartName | None = None
    rows: np.ndarray | None = None
    response: np.ndarray | None = None
    classes: tuple[str, ...] = ()
    scope: str = ""


class Likelihood(ABC):
    """What a config's ``family`` names.

    Attributes
    ----------
    domain : the responses that it can take.
    links : the links that it takes, and ``default_link`` among them.
    nuisance : its parameter beside the coefficients, which is estimated on the full model and then held.
    part_names : the names of its components, where it has several.
    has_likelihood, is_discrete : it has a density, unlike a quasi-likelihood; and that is a probability.
    free_dispersion : its variance is known only up to a factor.
    is_normal : its errors are normal. Its deviance is then a sum of squares, and each subset's likelihood
        takes that subset's own variance.
    is_truncated : it models counts given that they are not 0, so that its link is not that of their mean.
    takes_trials : its response may count successes out of a column of trials.
    has_classes : its response is one of any number of classes, and has no mean.
    has_order : its responses have an order, so that a residual has a sign and one predictor serves them all.
    has_risk_sets : its response is a time to an event, and its likelihood compares the rows at risk then.
    default_measure : the measure where the config names none.
    """

    name: str
    domain: Domain
    links: Sequence[str]
    default_link: str
    nuisance: "Nuisance | None" = None
    part_names: tuple[PartName, ...] = ()
    has_likelihood = True
    is_discrete = False
    free_dispersion = False
    is_normal = False
    is_truncated = False
    takes_trials = False
    has_classes = False
    has_order = True
    has_risk_sets = False
    default_measure = "kl"

    @property
    def has_thresholds(self) -> bool:
        """Whether thresholds on one linear predictor divide its classes."""
        return self.has_classes and self.has_order

    @property
    def expects_exposure(self) -> bool:
        """Whether its response accrues from 0 with the time or size at risk."""
        return self.domain is NON_NEGATIVE

    @abstractmethod
    def components(self, response: np.ndarray, link: str) -> list[Component]:
        """The models that are fitted to a response, and whose deviances are added."""

    def violations(self, response: Response) -> Iterator[Violation]:
        """The ways in which some responses are impossible."""
        return self.domain.violations(response)

    def unsuited(self, response: Response) -> str | None:
        """Why possible responses are together of no use to it, as a sentence that lacks its subject."""
        return None

    def exposure_refusal(self, link: str) -> str | None:
        """Why it takes no exposure under that link, and what to use instead."""
        return None

    def offset_refusal(self) -> str | None:
        """Why no offset can be divided among its components, and what to use instead."""
        return None


class Family(Likelihood):
    """A distribution of the response, fitted as one model.

    A *loss* is a row's negative log-likelihood at unit dispersion, less what does not depend on the fit. The
    argument ``classes`` is the number of classes, and 0 for a family without them.

    Attributes
    ----------
    convex_links : the links under which the loss is convex in the linear predictors, and so has one minimum.
    is_count : its density is that of whole counts.
    has_exact_variance : its studentized residuals are not scaled by the other rows' deviance, as in R.
    exposure_use : how an exposure enters.
    instead_of_exposure : the keys to use under a link that takes no exposure.
    fixed_nuisance : the value that its loss is given, where it has no ``nuisance`` parameter.
    """

    convex_links: Sequence[str] = ("log", "logit")
    is_count = False
    has_exact_variance = False
    exposure_use: ExposureUse = "offset"
    instead_of_exposure = "link: log"
    fixed_nuisance = 0.0

    @property
    def holds_dispersion(self) -> bool:
        """Whether every subset's likelihood takes the full model's dispersion."""
        return self.free_dispersion and self.has_likelihood and not self.is_normal

    def components(self, response: np.ndarray, link: str) -> list[Component]:
        return [Component(self, link, self.exposure_use)]

    def exposure_refusal(self, link: str) -> str | None:
        if self.exposure_use != "offset" or link in ("log", "cloglog"):
            return None
        return f"its log has no meaning under the {link} link. Use {self.instead_of_exposure}."

    def statistic(self, y: np.ndarray) -> np.ndarray:
        """The function of the response that `row_loss` takes.

        Without classes the loss is linear in it, so rows with the same predictors merge into its mean.
        """
        return y

    @abstractmethod
    def row_loss(self, link: str, statistic: Any, predictors: Sequence[Any], nuisance: Any) -> RowLoss:
        """The loss and its derivatives at the linear predictors, for arrays or traced vectors."""

    def predictor_count(self, classes: int) -> int:
        """The number of linear predictors in a row."""
        return 1

    def equation_count(self, classes: int) -> int:
        """How many of those, counting from the first, the terms enter."""
        return 1

    def equation_names(self, labels: Sequence[str]) -> Sequence[str]:
        """What those are called, where each class has its own coefficients."""
        return ()

    def threshold_names(self, labels: Sequence[str]) -> Sequence[str]:
        return ()

    def coefficient_count(self, columns: int, classes: int) -> int:
        """The number of coefficients that go with so many columns, of which one is the intercept."""
        return (columns - 1) * self.equation_count(classes) + max(classes - 1, 1)

    @abstractmethod
    def start(
        self, link: str, statistic: np.ndarray, weights: np.ndarray, nuisance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts and any thresholds of the null model without an offset. The first threshold is 0."""

    @abstractmethod
    def limits(
        self, link: str, statistic: np.ndarray, classes: int
    ) -> Iterator[tuple[int, float, np.ndarray]]:
        """Each linear predictor and sign in which a level can run to infinity, with the rows that stop it."""

    @abstractmethod
    def saturated_losses(self, y: np.ndarray, nuisance: float, observed: bool = False) -> np.ndarray:
        """Each row's least loss. ``observed`` sets a truncated count's rate, not its mean, to the count."""

    @abstractmethod
    def saturated_logliks(
        self,
        y: np.ndarray,
        weights: Weights,
        trials: np.ndarray | None,
        nuisance: float,
        dispersion: float,
        observed: bool,
    ) -> np.ndarray:
        """Each row's weighted log-likelihood at that least loss."""

    @abstractmethod
    def events(self, y: np.ndarray, counts: np.ndarray, classes: int) -> float:
        """How many of ``counts`` observations have the rare kind of response, such as a claim.

        It is infinite where every observation tells as much as any other.
        """

    def event_label(self, labels: Sequence[str]) -> str | None:
        """Of a response of two labels, the one whose probability is modelled."""
        return None

    def has_free_scale(self, y: np.ndarray) -> bool:
        """Whether the residuals shrink with the deviance. Those of a class always match its probability."""
        return not self.has_classes

    def absorb(
        self, y: np.ndarray, weights: np.ndarray, offset: np.ndarray, nuisance: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """A response and weights that have the same deviances without a log link's offset, if any do."""
        return None
