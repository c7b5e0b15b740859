"""Probabilities that come true as often as they say."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.models.evidence import FLOOR, Evidence, HeldOut, Weights, minimise


@saved("probabilities")
@dataclass(frozen=True, eq=False)
class Probabilities:
    """Temperature scaling (Guo and others, 2017) about the classes' shares, with a bias for each class.

    The temperature rises with distance and with the time ahead, as far as held-out rows show that it should.
    Ahead in time, the blend also gives way to the members that ignore dates, as an autoregressive process
    returns to its mean. The biases and the sharpness that were fitted to the blend fade with it.
    """

    log_shares: np.ndarray
    biases: np.ndarray
    terms: np.ndarray  # The logarithm of the sharpness, and what distance and time take from it.
    units: np.ndarray  # A far distance, a typical time ahead, and the time over which the recent past fades.
    long_run: Weights  # The members' weights once it has.

    def __post_init__(self) -> None:
        shapes = self.log_shares.shape, self.terms.shape, self.units.shape
        check_state(shapes == (self.biases.shape, (3,), (3,)), "the calibration")

    @classmethod
    def fit(
        cls,
        held_out: HeldOut,
        members: Weights,
        long_run: Weights,
        shares: np.ndarray,
        span: float,
    ) -> "Probabilities":
        """`members` holds their weights, `shares` the classes', and `span` the training dates' length."""
        evidence, target, weights = held_out
        log_shares, rows, current = np.log(shares), np.arange(len(target)), (evidence.ahead == 0)[:, None]

        def surprise(halvings: int) -> float:
            chances = _faded(evidence, members, long_run, span / 2**halvings)[rows, target]
            return (halvings - 4) ** 2 / 4 - np.sum(weights * np.log(chances + FLOOR * shares[target]))

        memory = span / 2 ** min(range(-4, 9), key=surprise) if span else np.inf
        units = evidence.far, 1.0 if current.all() else float(np.median(evidence.ahead[~current[:, 0]]))
        lifts = _lifts(_faded(evidence, members, long_run, memory), log_shares)
        signals, firmness = (
            _remoteness(evidence, *units, memory),
            np.append(3.0, np.full(len(shares) + 2, 10.0)),
        )

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            sharpness = np.exp(np.einsum("ij,j->i", signals, values[:3]))
            # One period's shift of the classes' shares says nothing of the next's, so it sets no bias.
            logs = log_softmax(log_shares + sharpness[:, None] * lifts + current * values[3:], axis=1)
            slopes = np.exp(logs)
            slopes[rows, target] -= 1
            slopes *= weights[:, None]
            by_term = np.einsum("i,ij->j", (slopes * lifts).sum(axis=1) * sharpness, signals)
            gradient = np.append(by_term, (slopes * current).sum(axis=0)) + 2 * firmness * values
            return firmness @ values**2 - np.sum(weights * logs[rows, target]), gradient

        bounds = [(-4, 2), (0, 4), (0, 4), *[(-9, 9)] * len(shares)]
        values = minimise(loss, np.zeros(len(bounds)), bounds, jac=True)
        return cls(log_shares, values[3:], values[:3], np.array([*units, memory]), long_run)

    def apply(self, evidence: Evidence, members: Weights, trust: np.ndarray) -> np.ndarray:
        """(n, classes). Where `trust` falls from 1 to 0, they fall back to the classes' shares."""
        signals = _remoteness(evidence, *self.units)
        sharpness = trust * np.exp(np.einsum("ij,j->i", signals, self.terms))
        lifts = _lifts(_faded(evidence, members, self.long_run, self.units[2]), self.log_shares)
        biases = trust[:, None] * signals[:, :1] * self.biases
        return softmax(self.log_shares + biases + sharpness[:, None] * lifts, axis=1)


def _faded(evidence: Evidence, members: Weights, long_run: Weights, memory: float) -> np.ndarray:
    fresh = np.exp(-evidence.ahead / memory)[:, None]
    return fresh * evidence.blend(members) + (1 - fresh) * evidence.blend(long_run)


def _lifts(chances: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    return np.log(chances + FLOOR * np.exp(log_shares)) - log_shares


def _remoteness(evidence: Evidence, far: float, later: float, memory: float) -> np.ndarray:
    """The freshness of the recent past, from 1 to 0; then distance and time ahead, each from 0 to -1."""
    parts = evidence.distance / far, evidence.ahead / later
    return np.column_stack([np.exp(-evidence.ahead / memory), *(1 / (1 + part) - 1 for part in parts)])
