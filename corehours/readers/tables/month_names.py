"""Months as people type them and as spreadsheets rewrite them, such as Mar-26."""

import re
import unicodedata

# Without accents: English, German, French, Spanish, Italian, Portuguese, Dutch and Scandinavian.
_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt marts",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus augusti",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro desember",
)
_YEAR, _NAME = r"(?P<year>\d{4})", r"(?P<month>[a-z]{3,})\.?"
_SPELLINGS = (
    rf"{_YEAR}[-/年](?P<month>\d\d?)月?",
    # As a number, 2026.1 may be what is left of 2026.10.
    rf"{_YEAR}\.?(?P<month>\d\d)",
    rf"(?P<month>\d\d?)[-/.]{_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}",
    rf"{_NAME}[-/, ]*{_YEAR}",
    rf"{_NAME} ?[-/'] ?(?P<year>\d\d)",
)
_WITH_BLANK = rf"{_NAME} (?P<year>\d\d)"


def read_month(text: str, delimiter: str) -> str | None:
    """The month as YYYY-MM, or None if the text is no month."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(c))
    # A German spreadsheet writes Mrz 26, and never between commas. There, Mar 26 is more likely a day.
    spellings = _SPELLINGS if delimiter == "," else (*_SPELLINGS, _WITH_BLANK)
    if not (found := next(filter(None, (re.fullmatch(pattern, plain) for pattern in spellings)), None)):
        return None
    year, month = int(found["year"]), found["month"]
    if len(found["year"]) == 2:
        year += 1900 if year >= 70 else 2000
    numbers = [
        number
        for number, names in enumerate(_NAMES, 1)
        if month.lstrip("0") == str(number) or any(name.startswith(month) for name in names.split())
    ]
    return f"{year:04}-{numbers[0]:02}" if len(numbers) == 1 else None
