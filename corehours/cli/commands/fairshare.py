from typing import Annotated, Any

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, print_table, print_text, say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site

_SHOWN = ("shares", "entitled_share", "actual_share", "usage", "factor")


@app.command()
@working("Working out the shares")
def fairshare(
    cluster: options.OneCluster = None,
    at: options.At = None,
    user: Annotated[
        str | None,
        option(
            "USER", "Explain the fair share of this user, or of this node of the share tree.", "--explain"
        ),
    ] = None,
    shares: Annotated[
        list[str] | None,
        option(
            "NODE=N",
            "Show the result if this node had N shares. For several nodes, repeat the option or use commas.",
        ),
    ] = None,
    half_life: Annotated[
        str | None,
        option("DURATION", "Show the result with this half-life of usage, such as 14d, 36h or none."),
    ] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show the share tree at any time, explain a user's fair share, or try other shares."""
    import pyarrow as pa

    from corehours.accounting.fairshare import history
    from corehours.core.periods import parse_instant

    other_shares, other_half_life = _parse_shares(shares or []), _parse_half_life(half_life)
    if user is not None and (shares or half_life):
        raise ConfigError("--explain is about what happened; it cannot be used with --shares or --half-life")
    past = history.ShareHistory(Site.locate(site), cluster)
    time = past.covered(parse_instant(at, past.zone) if at else past.now, say)
    ledger = past.at(time)
    when = past.local(time).isoformat(timespec="seconds")
    say(f"{past.cluster} at {when}; usage in {ledger.rules.unit}.")
    for caveat in past.caveats(ledger):
        say(caveat)
    if user is not None:
        _explain(past, ledger, user, output)
        return
    rows = ledger.table()
    if other_shares or other_half_life is not None:
        by_path = history.shares_by_path(other_shares, rows["path"].to_pylist())
        rows = history.side_by_side(rows, past.what_if(time, by_path, other_half_life).table())
    rows = history.in_tree_order(rows)
    if output == Format.table:
        print_table(_as_tree(rows), output, spare=("what_if_usage", "usage", "what_if_shares", "shares"))
        if any(rows["is_virtual"].to_pylist()):
            say("* marks a virtual node, which the share tree does not list.")
        return
    day = past.local(time).date()
    for name, value in (("date", day), ("month", f"{day:%Y-%m}"), ("cluster", past.cluster)):
        rows = rows.add_column(0, name, pa.repeat(value, rows.num_rows))
    print_table(rows, output)


def _parse_shares(given: list[str]) -> dict[str, float]:
    shares = {}
    for item in (item for listed in given for item in listed.split(",")):
        name, _, count = item.rpartition("=")
        if not name.strip() or not count.strip().replace(".", "", 1).isdecimal() or len(count) > 15:
            raise ConfigError(f"--shares has {item!r}; write a node and its shares, such as physics/ann=20")
        shares[name.strip()] = float(count)
    return shares


def _parse_half_life(text: str | None) -> float | None:
    from corehours.core.settings.fairshare import half_life_seconds

    try:
        return None if text is None else half_life_seconds(text)
    except ValueError as error:
        raise ConfigError(f"--half-life: {error}") from None


def _as_tree(rows: Any) -> Any:
    """Indents names by depth, and puts each what-if column that differs beside the real one."""
    import pyarrow as pa

    names = []
    for path, is_virtual in zip(rows["path"].to_pylist(), rows["is_virtual"].to_pylist(), strict=True):
        name = path if path == "/" else "  " * path.count("/") + path.rpartition("/")[2]
        names.append(f"{name} *" if is_virtual else name)
    columns = {"node": names}
    for name in _SHOWN:
        columns[name] = rows[name]
        if (other := f"what_if_{name}") in rows.column_names and not rows[other].equals(rows[name]):
            columns[other] = rows[other]
    for name in {"shares", "what_if_shares"} & columns.keys():
        columns[name] = pa.array([n if n is None or n % 1 else int(n) for n in rows[name].to_pylist()])
    return pa.table(columns)


def _explain(history: Any, ledger: Any, user: str, output: Format) -> None:
    from dataclasses import asdict

    from corehours.accounting.fairshare.explain import explain

    places = [asdict(place) for place in explain(history, ledger, user)]
    if output == Format.table:
        print_text("\n\n".join(place["explanation"] for place in places))
        return
    if output == Format.csv:
        for place in places:
            place["heaviest_jobs"] = " ".join(job["job_id"] for job in place["heaviest_jobs"])
    print_records(list(places[0]), places, output)
