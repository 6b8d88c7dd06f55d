"""Writes pages of sections as one HTML file that works offline."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from corehours.core import words
from corehours.core.errors import ConfigError
from corehours.core.files import output_text
from corehours.core.months import describe_months, local_time
from corehours.core.site import Site
from corehours.outputs.report.model import ReportSection
from corehours.store.catalogue import Catalogue, staged_notes

_FOLDER = Path(__file__).parent / "page"


@dataclass
class Page:
    cluster: str
    choice: str
    period: str
    facts: str
    cautions: list[str]
    sections: list[ReportSection]


def chosen_sections(wanted: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    for name in wanted or ():
        if name not in known:
            raise ConfigError(f"--sections has {name!r}; choose among {', '.join(known)}")
    return list(dict.fromkeys(wanted or known))


def waiting_cautions(site: Site) -> list[str]:
    waiting = describe_months(staged_notes(site).get("waiting", {}))
    return (
        [f"Some months wait to be rebuilt, and may be out of date or absent: {waiting}."] if waiting else []
    )


def write_pages(
    out: Path,
    pages: list[Page],
    catalogue: Catalogue,
    account: str | None = None,
    title: str = "Cluster usage report",
) -> None:
    zone = catalogue.notes["zone"]
    built = local_time(catalogue.notes["time"], zone)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["with_code"] = _with_code
    plotly: Any = find_spec("plotly")
    files = {
        "plotly": Path(plotly.origin).parent / "package_data" / "plotly.min.js",
        "style": _FOLDER / "report.css",
        "script": _FOLDER / "report.js",
    }
    text = environment.from_string((_FOLDER / "report.html").read_text(encoding="utf-8")).render(
        {name: Markup(path.read_text(encoding="utf-8")) for name, path in files.items()},
        pages=pages,
        account=account,
        title=title,
        zone=zone,
        built=f"{words.day(built)}, {built:%H:%M}",
    )
    with output_text(out, ".html") as file:
        file.write(text)


def _with_code(text: str) -> Markup:
    pieces = enumerate(text.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if n % 2 else escape(piece) for n, piece in pieces
    )
