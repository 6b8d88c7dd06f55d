"""Rounds and formats amounts of money."""

from collections.abc import Iterable, Mapping
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

CENT = Decimal("0.01")
# With this precision every product is exact, and no quotient is wrongly rounded as an exact half.
_EXACT = Context(prec=60, rounding=ROUND_HALF_UP)
RULE = "Each line is its exact quantity times its rate, rounded once to two places, halves away from zero."


def to_cents(value: Decimal | float) -> Decimal:
    # Adding zero turns -0.00 into 0.00.
    return _EXACT.add(_EXACT.quantize(Decimal(value), CENT), 0)


def hours(resource_seconds: Decimal) -> Decimal:
    return _EXACT.quantize(_EXACT.divide(resource_seconds, 3600), Decimal("0.000001"))


def price(resource_seconds: Decimal, rate: Decimal) -> Decimal:
    return to_cents(_EXACT.divide(_EXACT.multiply(resource_seconds, rate), 3600))


def totals(lines: Iterable[Mapping[str, Any]]) -> dict[str, Decimal]:
    """Sums lines by currency. There are several only if a change of currency corrects a closed month."""
    sums: dict[str, Decimal] = {}
    for line in lines:
        sums[line["currency"]] = sums.get(line["currency"], Decimal("0.00")) + (line["amount"] or 0)
    return dict(sorted(sums.items()))


def shown(value: Decimal | None) -> str:
    """Formats an amount with all its significant decimal places, and at least two."""
    if value is None:
        return ""
    whole, _, fraction = f"{value:,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def shown_totals(sums: Mapping[str, Decimal]) -> str:
    return " and ".join(f"{shown(amount)} {currency}" for currency, amount in sums.items())
