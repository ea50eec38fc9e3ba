"""The advice in sentences, in the scheme's own unit and names, for the page and the terminal alike."""

import math
import unicodedata
from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.forecast import Forecast
from incentive_env.agents.advice.report.advice import Advice
from incentive_env.agents.advice.report.labels import shortened

_LONGEST_NAME, _LONGEST_UNIT, _MOST_AMOUNTS = 30, 10, 10
_FEWEST_HELD = 0.7  # Where a smaller share of the check's intervals hold, it has gone badly.


class Verdict(NamedTuple):
    headline: str
    meaning: str = ""  # in plain words, with what to do, where the headline does not say
    breach: str = ""  # of the scheme's rules, by today's schedule
    detail: str = ""


class Words:
    def __init__(self, advice: Advice) -> None:
        self.advice, self.unit = advice, shortened(advice.scheme.unit, _LONGEST_UNIT)
        self.names = [shortened(name, _LONGEST_NAME) for name in advice.names]
        self.intervals = f"{100 * advice.best.confidence:g}% interval"

    def money(self, amount: float, decimals: int | None = None) -> str:
        """As it is, or to some decimals. A sign such as $ goes before the number, and a word after it."""
        if decimals is None:
            exact = np.format_float_positional(abs(amount), 4, fractional=bool(abs(amount) >= 1), trim="-")
            decimals = len(exact.partition(".")[2])
            decimals += decimals == 1 and bool(self.unit)  # $2.50, not $2.5
        sign, digits = "-" * (round(float(amount), decimals) < 0), f"{abs(amount):,.{decimals}f}"
        is_sign = self.unit and unicodedata.category(self.unit[-1]) == "Sc"
        return f"{sign}{self.unit}{digits}" if is_sign else f"{sign}{digits} {self.unit}".rstrip()

    def estimate(self, mean: float, interval: tuple[float, float], size: float) -> tuple[str, str]:
        """A figure and its interval, to three digits of a `size` that is shared by those it is read beside."""
        decimals = max(2 - math.floor(math.log10(abs(size) or 1)), 0)
        decimals += decimals == 1 and bool(self.unit)
        low, high = (self.money(end, decimals) for end in interval)
        return self.money(mean, decimals), f"{low} to {high}"

    def reward(self, mean: float, interval: tuple[float, float]) -> tuple[str, str]:
        return self.estimate(mean, interval, np.abs(self.advice.best.reward_interval).max())

    def spend(self, forecast: Forecast) -> tuple[str, str]:
        size = max(np.abs(each.spend_interval).max() for each in self.offers().values())
        return self.estimate(forecast.spend, forecast.spend_interval, size)

    def schedule(self, schedule: np.ndarray) -> str:
        amounts = [self.money(amount) for amount in schedule]
        return " / ".join(amounts if len(amounts) <= _MOST_AMOUNTS else [*amounts[:3], "…", *amounts[-3:]])

    def offers(self) -> dict[str, Forecast]:
        today = {} if self.advice.current is None else {"Today": self.advice.current}
        return today | {"Advice": self.advice.best, "To learn more": self.advice.next}

    def verdict(self) -> Verdict:
        advice, current, gain = self.advice, self.advice.current, self.advice.gain
        if current is None or gain is None:
            return Verdict("There are no rounds on record.", "This is an opening offer, and its forecasts are guesses.")
        breach = self._breach(current)
        if np.array_equal(advice.best.schedule, current.schedule):
            headline = "The records cannot tell any schedule to be better than today's."
            return Verdict(headline, "The advice is to keep it.", breach)
        (size, _), (_, ends) = self.reward(abs(gain.reward), gain.interval), self.reward(gain.reward, gain.interval)
        change = f"{size} {'more' if gain.reward >= 0 else 'less'} per provider and round"
        detail = f"The {self.intervals} of the difference is {ends}. "
        detail += f"The chance that the advice earns more is {_chance(gain.chance)}."
        if advice.can_tell:
            return Verdict(f"The advice should earn you {change} than today's schedule.", "", breach, detail)
        if breach:
            action = "Switch to the advice, since it keeps to your limits."
        elif gain.reward > 0:
            action = "The advice is the better bet: try it for a few rounds, then run this again."
        else:
            action = 'You can keep today\'s schedule, or try "To learn more" for a few rounds and run this again.'
        meaning = f"That is, either might earn you more: the gap between them could be chance. {action}"
        headline = "The records cannot tell the advice from today's schedule."
        return Verdict(headline, meaning, breach, f"The best guess is that the advice earns you {change}. {detail}")

    def table_notes(self) -> list[str]:
        """What might puzzle a reader of the schedules' figures."""
        best, bolder, budget = self.advice.best, self.advice.next, self.advice.rules["budget"]
        if np.array_equal(best.schedule, bolder.schedule):
            notes = ['"To learn more" is the offer that teaches most for what it risks. Here that is the advice too.']
        elif bolder.reward > best.reward and bolder.reward_deviation > best.reward_deviation:
            notes = [
                '"To learn more" has a higher forecast than the advice, but a less sure one, and unsure forecasts tend '
                "to disappoint. The advice is the safer choice; the other teaches more for next time."
            ]
        else:
            notes = ['"To learn more" is chosen for what it teaches for next time, and may be less sure to pay.']
        if budget is not None and any(each.spend <= budget < each.spend_interval[1] for each in self.offers().values()):
            notes.append(
                f"The budget of {self.money(budget)} caps the expected payout, not the real one. An interval "
                "above passes it, so the real payout may too. To make that less likely, set a lower budget."
            )
        return notes

    def unpaid_note(self) -> str:
        unpaid, rules = self.advice.unpaid, self.advice.rules
        least = rules["outcome_weight"] * min(rules["outcome_values"] or [0])
        if unpaid.reward_interval[0] >= least or least <= 0:
            return ""
        return (
            f'"No incentives" reaches below the worst outcome\'s worth ({self.money(least)}) because people may leave '
            "if you stop paying, and one who leaves earns you nothing."
        )

    def basis(self) -> str:
        advice, findings = self.advice, self.advice.findings
        if not advice.rounds:
            return ""
        label = f" ({shortened(advice.last_label, _LONGEST_NAME)})" if advice.last_label else ""
        basis = f"From {_counted(findings.rounds, 'round')} under {_counted(len(findings.tried), 'schedule')}."
        basis += f" The last round{label} had {_counted(findings.providers, 'provider')}."
        if findings.rounds < advice.rounds:
            cause = "results shifted after them" if advice.shifts else "the history is long"
            basis += f" {_counted(advice.rounds - findings.rounds, 'earlier round')} had to be set aside, as {cause}."
        return basis

    def distance(self) -> str:
        best, tried = self.advice.best.schedule, self.advice.findings.tried
        if not len(tried):
            return "Nothing has been tried yet."
        nearest = tried[np.abs(tried - best).sum(axis=1).argmin()]
        outcome = int(np.abs(nearest - best).argmax())
        if np.allclose(nearest, best, rtol=1e-9, atol=0):
            return "The advice has been tried: it is one of the schedules on record."
        words = (
            f"The advice has never been tried. The nearest schedule on record is {self.schedule(nearest)}. It differs "
            f'most at "{self.names[outcome]}", by {self.money(abs(nearest - best)[outcome])}.'
        )
        if best.max() > tried.max():
            words += f" Its top pay of {self.money(best.max())} is above any on record ({self.money(tried.max())})."
        if best.min() < min(tried.min(), 0):
            words += " Its fine is deeper than any on record."
        return words

    def check(self) -> str:
        trials = self.advice.trials
        if not trials:
            return "The forecasts cannot be checked until two schedules have been tried."
        held = sum(trial.held for trial in trials)
        error = self.reward(float(np.mean([abs(trial.forecast - trial.earned) for trial in trials])), (0, 0))[0]
        words = (
            f"Each schedule on record was forecast from the others. The {self.intervals} held what it earned for "
            f"{held} of {len(trials)}, and forecasts were off by {error} per provider on average."
        )
        return words + " That is too few: trust these intervals less." * (held < _FEWEST_HELD * (len(trials) - 1))

    def assumptions(self) -> list[str]:
        advice, rules, findings = self.advice, self.advice.rules, self.advice.findings
        low, high = map(self.money, rules["incentive_range"])
        source = "" if advice.scheme.incentive_range else " (a default: set incentive_range to change it)"
        budget = "" if rules["budget"] is None else f", within a budget of {self.money(rules['budget'])} a round"
        cost = "the pay" if rules["cost_weight"] == 1 else f"{rules['cost_weight']:g} times the pay"
        fines = " A fine counts as income." if rules["payment"] == "signed" else " A fine costs as much as a bonus."
        return [
            f"A provider earns you its outcome's worth, less {cost}, and nothing else counts."
            + fines * (rules["incentive_range"][0] < 0),
            f"Pay may go from {low} to {high}{source} in steps of {self.money(rules['resolution'])}{budget}.",
            "Providers weigh pay against effort, and do not game the measure or hold back for a better offer. "
            + ("They seem to respond late, so" if findings.lags else "No delay in their response shows;")
            + " forecasts are for a schedule that has settled in.",
            "Changes in results came from the pay. What else changed with it, such as the season, is credited to it."
            + " Results also seem to creep over time, so later rounds count more." * findings.drifts,
            "A provider who declines is worth nothing."
            if findings.declines
            else "The records show nobody declining or leaving. If some did, the forecasts miss that cost.",
            "Intervals are for the average over many rounds. One round varies more"
            + (", and here by more than its providers' luck." if findings.swings else "."),
        ]

    def summary(self) -> str:
        """For the terminal."""
        lines = [
            " ".join(filter(None, self.verdict())),
            "",
            f"Pay for {' / '.join(self.names)}, with {self.intervals}s:",
        ]
        for title, forecast in self.offers().items():
            earns = "earns you {} ({}) per provider".format(*self.reward(forecast.reward, forecast.reward_interval))
            pays = ", and pays out {} ({}) a round".format(*self.spend(forecast)) * bool(self.advice.rounds)
            lines += [f"  {title}: {self.schedule(forecast.schedule)}", f"    {earns}{pays}"]
        return "\n".join(
            [*lines, "", *filter(None, (*self.table_notes(), self.basis(), self.distance(), self.check()))]
        )

    def _breach(self, current: Forecast) -> str:
        rules = self.advice.rules
        if rules["budget"] is not None and current.spend > rules["budget"]:
            spend, budget = self.spend(current)[0], self.money(rules["budget"])
            return f"Today's schedule breaks the budget: about {spend} a round, against {budget}."
        low, high = rules["incentive_range"]
        is_outside = current.schedule.min() < low or current.schedule.max() > high
        return "Today's schedule is outside the range that the advice may use." * bool(is_outside)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _chance(chance: float) -> str:
    """The model is not to be trusted in its far tails."""
    return "over 95%" if chance > 0.95 else "under 5%" if chance < 0.05 else f"about {chance:.0%}"
