"""What no round has tested: offers that are meaner or weaker than any on record.

A fitted model is sure of itself there for no better reason than its form. Each function gives, for every schedule, a
change of shares that could well come about. It is taken as one standard deviation, and is 0 within the record.
"""

from typing import NamedTuple

import numpy as np

_WALKOUT = 0.4  # the share who decline an offer far meaner than any, where none ever has
_UNPAID = 0.4  # the share of the work under the weakest offer that is done for nothing
_SLUMP = 0.45  # the share of the work that pay calls forth which stops under a far weaker offer
_OFTEN = 0.3  # a share of shirkers at the worst outcome which shows that they do not avoid it


class Offers(NamedTuple):
    """Schedules as a model of providers sees them."""

    shares: np.ndarray  # (schedules, outcomes + 1)
    shirkers_pay: np.ndarray  # what the least effort earns, in units of the largest incentive
    gains: np.ndarray  # (schedules, outcomes - 1), the utility of each better outcome's incentive over the worst's

    @property
    def reached(self) -> np.ndarray:
        """The shares among those who take part."""
        return self.shares[:, :-1] / (self.shares[:, :-1].sum(axis=1, keepdims=True) + 1e-12)

    @property
    def grades(self) -> np.ndarray:
        return self.reached @ np.arange(self.reached.shape[1])


def walkout(asked: Offers, tried: Offers) -> np.ndarray:
    """That nobody has declined says nothing of an offer that leaves providers worse off."""
    if tried.shares[:, -1].max() > 1e-9:
        return np.zeros_like(asked.shares)
    shortfall = np.maximum(tried.shirkers_pay.min() - asked.shirkers_pay, 0)
    all_decline = np.eye(asked.shares.shape[1])[-1]
    return _WALKOUT * np.tanh(2 * shortfall)[:, None] * (all_decline - asked.shares)


def unpaid_work(asked: Offers, tried: Offers) -> np.ndarray:
    """Work that was done under the weakest offer might have been done under a weaker one, or none."""
    weakest = tried.grades.argmin()
    return _moved(asked, tried.reached[weakest], _UNPAID * (asked.grades < tried.grades[weakest]))


def slump(asked: Offers, tried: Offers, shirkers: np.ndarray) -> np.ndarray:
    """A weaker offer may lose more providers than the model expects, and they may do less than any has been seen to.

    `shirkers` are the shares of the model's least effort. If they avoid the worst outcome, it may be only because every
    offer on record made that worth their while.
    """
    weakest = tried.gains.min(axis=0)
    shortfalls = (1 - asked.gains / (weakest + 1e-12)).clip(0, 1) * (weakest > 1e-9)
    avoidance = max(1 - shirkers[0] / _OFTEN, 0)
    shortfall = np.maximum(shortfalls[:, -1], avoidance * shortfalls.mean(axis=1))
    owed_to_pay = (tried.grades.mean() - shirkers @ np.arange(len(shirkers))) / (asked.grades + 1e-12)
    least = avoidance * np.eye(len(shirkers))[0] + (1 - avoidance) * shirkers
    return _moved(asked, least, _SLUMP * shortfall * owed_to_pay.clip(0, 1))


def _moved(asked: Offers, reached: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The change if a share `sizes` of those who take part had the outcomes `reached` instead."""
    change = np.zeros_like(asked.shares)
    change[:, :-1] = sizes[:, None] * (1 - asked.shares[:, -1:]) * (reached - asked.reached)
    return change
