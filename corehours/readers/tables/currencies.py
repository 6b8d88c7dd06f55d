"""Currency signs and codes, beside an amount or in a column's title."""

import re

import pyarrow as pa

from corehours.core.columns import by_distinct
from corehours.schemas import Field

# The currencies that each sign may stand for.
_CODES = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU",
    "US$": "USD",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "S$": "SGD",
    "HK$": "HKD",
    "NT$": "TWD",
    "R$": "BRL",
    "€": "EUR",
    "Euro": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "￥": "JPY CNY",
    "₹": "INR",
    "₩": "KRW",
    "₪": "ILS",
    "₺": "TRY",
    "₽": "RUB",
    "₴": "UAH",
    "kr": "SEK NOK DKK ISK",
    "kr.": "SEK NOK DKK ISK",
    "Fr.": "CHF",
    "zł": "PLN",
    "Kč": "CZK",
    "Ft": "HUF",
}
_KNOWN = {sign.casefold(): frozenset(codes.split()) for sign, codes in _CODES.items()}
_KNOWN |= {code.casefold(): frozenset([code]) for codes in _CODES.values() for code in codes.split()}
_KNOWN_SIGN = "(?i:" + "|".join(map(re.escape, sorted(_KNOWN, key=len, reverse=True))) + ")"
# Beside a number, any three capitals are taken for a code, and SU for service units.
_SIGN = rf"{_KNOWN_SIGN}|[A-Z]{{3}}|SUs?"
_BEFORE = re.compile(rf"(?P<minus>-?)(?P<sign>{_SIGN})\s*(?P<number>[-+.,\d].*)")
_AFTER = re.compile(rf"(?P<minus>)(?P<number>.*[-.,\d])\s*(?P<sign>{_SIGN})")
_IN_TEXT = re.compile(rf"(?<![^\W_]){_KNOWN_SIGN}(?![^\W\d_])|[$€£]")


def is_money(field: Field) -> bool:
    return field.unit in ("currency", "currency/h")


def split_amount(text: str) -> tuple[str, str | None]:
    """The number's text, and its sign if it has one."""
    if found := _BEFORE.fullmatch(text) or _AFTER.fullmatch(text):
        return found["minus"] + found["number"], found["sign"]
    return text, None


def without_currency(field: Field, texts: pa.Array) -> pa.Array:
    return by_distinct(texts, lambda text: split_amount(text)[0], pa.string()) if is_money(field) else texts


def sign_in(title: str) -> str | None:
    """The sign in a title such as `Amount (EUR)`, or in a spreadsheet's number format."""
    found = _IN_TEXT.search(title)
    return found[0] if found else None


def codes_of(sign: str) -> frozenset[str]:
    return _KNOWN.get(sign.casefold(), frozenset(["SU" if sign == "SUs" else sign.upper()]))


def may_mean(sign: str, currency: str) -> bool:
    """`currency` is as a user wrote it, so it may be a sign too."""
    return not codes_of(sign).isdisjoint(codes_of(currency))
