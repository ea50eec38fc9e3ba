"""Numbers as people save them: 12.5, $1,200.50, 1.200,50 €, (5.00)."""

import re
import unicodedata
from contextlib import suppress

import numpy as np

from incentive_env.agents.advice.records.sheet import Column

_AMOUNT = re.compile(r"(?P<before>[^\d.,]*|[A-Za-z]+\.\s*)(?P<digits>[.,]?\d[\d.,'’\s]*|-)(?P<after>[^\d]*)")
_CURRENCY_CODE = re.compile(r"[A-Z]{3}|kr\.?|zł|Kč|Ft|Rs\.?|R")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # as thousands are, or three decimals
_POINT_CURRENCIES = {"$", "£", "¥", "₹", "USD", "GBP"}  # Where these are used, a comma marks thousands.


def amounts(column: Column, separator: str, unit: str = "") -> np.ndarray:
    """Each row's number. All of a column has one currency and one decimal mark."""
    # Where semicolons part the cells, 1.200 may well be twelve hundred.
    if separator != ";" or not any(map(_GROUPED.fullmatch, column.texts)):
        with suppress(ValueError):
            values = np.array(column.texts, object).astype(np.float64)
            if np.isfinite(values).all():
                return values[column.codes]
    signs, digits, currencies = zip(*(_parts(column, text, unit) for text in range(len(column.texts))), strict=True)
    named = [currency for currency in dict.fromkeys(currencies) if currency]
    if len(named) > 1:
        cause = f"{column.name!r} mixes {named[0]} and {named[1]}: put every amount in one currency"
        raise column.error(currencies.index(named[1]), cause)
    mark = _decimal_mark(column, digits, separator, named[0] if named else unit)
    values = np.array([_value(column, text, each, mark) for text, each in enumerate(digits)])
    return (values * signs + 0.0)[column.codes]  # Adding 0 makes -0 plain.


def _parts(column: Column, text: int, unit: str) -> tuple[int, str, str]:
    """A cell's sign, digits and currency."""
    cell = column.texts[text].replace("−", "-").replace("–", "-")
    if not cell:
        raise column.error(text, f"{column.name!r} is empty: write the number, or 0 for none")
    with suppress(ValueError):
        if "e" in cell.lower() and np.isfinite(value := float(cell.replace(",", "."))):  # 1,5E-03
            return 1, np.format_float_positional(value, min_digits=4).replace(".", "," if "," in cell else "."), ""
    match = _AMOUNT.fullmatch(cell)
    around = match["before"] + match["after"] if match else ""
    currency = re.sub(r"[-+()\s]", "", around)
    # A dash beside a currency is how accountants write 0.
    if not match or not _is_currency(currency, unit) or (match["digits"] == "-" and not currency):
        raise _not_a_number(column, text)
    negative = "-" in match["before"] or match["after"].startswith("-") or ("(" in around and ")" in around)
    return -1 if negative else 1, re.sub(r"['’\s]", "", match["digits"]).replace("-", "0"), currency


def _is_currency(text: str, unit: str) -> bool:
    """Whether it is nothing, the scheme's unit, a code such as EUR, or a sign such as € or US$."""
    is_sign = 0 < len(text) <= 3 and unicodedata.category(text[-1]) == "Sc"
    return text in ("", unit) or is_sign or bool(_CURRENCY_CODE.fullmatch(text))


def _decimal_mark(column: Column, digits: tuple[str, ...], separator: str, currency: str) -> str:
    doubtful = None
    for text, each in enumerate(digits):
        marks = re.findall("[.,]", each)
        if _GROUPED.fullmatch(each):
            doubtful = text
        elif len(marks) > 1 and len(set(marks)) == 1:  # 1,200,000
            return "." if marks[0] == "," else ","
        elif marks:
            return marks[-1]
    if doubtful is None or (separator != ";" and ("." in digits[doubtful] or currency in _POINT_CURRENCIES)):
        return "."
    cause = f"the mark in {column.texts[doubtful]!r} could stand for thousands or for decimals"
    raise column.error(doubtful, f"{cause}: save {column.name!r} with two decimals, or with no thousands separator")


def _value(column: Column, text: int, digits: str, mark: str) -> float:
    grouping = "," if mark == "." else "."
    whole, _, decimals = digits.partition(mark)
    is_whole = re.fullmatch(rf"-?(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{2,3}})*[{grouping}]\d{{3}})", whole)
    if not is_whole or not re.fullmatch(r"\d*", decimals):
        cause = (
            f"{column.texts[text]!r} is no number if {mark!r} marks decimals, as it does elsewhere in {column.name!r}"
        )
        raise column.error(text, f"{cause}: write every amount the same way")
    return float(f"{whole.replace(grouping, '')}.{decimals}")


def _not_a_number(column: Column, text: int) -> ValueError:
    cause = f"{column.name!r} holds {column.texts[text][:40]!r}, which is not a number or an amount of money"
    return column.error(text, f"{cause}: correct it, or delete the row")
