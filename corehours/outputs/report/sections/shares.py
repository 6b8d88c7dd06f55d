"""Compares each node's entitled share with its delivered share, over time."""

from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import unquote

from corehours.core import words
from corehours.core.database import literal
from corehours.core.notations.share_paths import child_path
from corehours.outputs.report import plots
from corehours.outputs.report.model import Plot, ReportSection, Scope, Table

TITLE = "Fair share"
_PANELS, _RANKED, _LISTED = 6, 10, 50
# A panel's width in sixths of the page, by the number of panels.
_PANEL_WIDTHS = {1: 6, 2: 3, 3: 2, 4: 3, 5: 2, 6: 2}
_COLLECT = "Collect the share tree (`sshare`, `qconf -sstree`, `resource_group`), or set shares in the site."


class _Node(NamedTuple):
    path: str
    entitled: float | None
    actual: float | None
    is_assumed: bool


def section(scope: Scope) -> ReportSection:
    days = f"(FROM fairshare_daily WHERE {scope.in_days})"
    (last,) = scope.row(f"SELECT max(date) FROM {days} WHERE path = '/' AND usage > 0")
    own = "true"
    if scope.account is not None:
        ending = literal(child_path("", scope.account))
        own = f"kind NOT IN ('user', 'idle_users') AND ends_with(path, {ending})"
    found = last and scope.rows(f"""
        SELECT path, entitled_share, actual_share, is_assumed FROM {days}
        WHERE date = DATE '{last}' AND path <> '/' AND {own}
        ORDER BY greatest(entitled_share, actual_share) DESC, path
    """)
    if not found:
        return ReportSection(TITLE, missing=f"No share tree has this usage. {_COLLECT}")
    nodes = [_Node(*row) for row in found]
    shown = nodes[:1] if scope.account is not None else _branches(nodes)
    names = [scope.account or unquote(node.path[1:]) for node in shown]
    result = ReportSection(
        TITLE, note="Usage is decayed as the scheduler decays it, so recent days weigh most."
    )
    if any(node.is_assumed for node in shown):
        result.note += f" No shares are known, so equal ones are assumed. {_COLLECT}"
    elif known := [(n, name) for n, name in zip(shown, names, strict=True) if None not in n]:
        node, name = max(known, key=lambda pair: abs((pair[0].actual or 0) - (pair[0].entitled or 0)))
        widest = ", the widest gap" if len(known) > 1 else ""
        result.findings = [
            f"On {words.day(last)}, {name} had {words.percent(node.actual)} of recent usage and was entitled "
            f"to {words.percent(node.entitled)}{widest}."
        ]
    series = {
        "Delivered": [_percent(node.actual) for node in shown[:_RANKED]],
        "Entitled": [_percent(node.entitled) for node in shown[:_RANKED]],
    }
    over_time = _over_time(scope, days, dict(zip(names, shown[:_PANELS], strict=False)))
    if len(shown) > 1 or not over_time:
        figure = plots.ranking(names[:_RANKED], series, "Share of the cluster (%)")
        result.plots.append(Plot(f"On {words.day(last)}", figure))
    result.plots += over_time
    if scope.account is None:
        largest = sorted(nodes[:_LISTED], key=lambda node: node.path.split("/"))
        rows = [(unquote(n.path), words.percent(n.entitled), words.percent(n.actual)) for n in largest]
        result.tables = [
            Table(f"The tree's largest nodes on {words.day(last)}", ("Node", "Entitled", "Delivered"), rows)
        ]
    return result


def _percent(share: float | None) -> float | None:
    return None if share is None else 100 * share


def _branches(nodes: list[_Node]) -> list[_Node]:
    """Returns the nodes of the highest level that has more than one."""
    levels = defaultdict(list)
    for node in nodes:
        levels[node.path.count("/")].append(node)
    return next((levels[depth] for depth in sorted(levels) if len(levels[depth]) > 1), levels[min(levels)])


def _over_time(scope: Scope, days: str, nodes: dict[str, _Node]) -> list[Plot]:
    history: dict[str, list[Any]] = defaultdict(list)
    for path, *point in scope.rows(f"""
        SELECT path, date, 100 * actual_share, 100 * entitled_share FROM {days}
        WHERE path IN ({", ".join(literal(node.path) for node in nodes.values())}) ORDER BY date
    """):
        history[path].append(point)
    if max(map(len, history.values())) < 2:
        return []
    top = max(value or 0 for points in history.values() for point in points for value in point[1:])
    panels = []
    for name, node in nodes.items():
        dates, actual, entitled = zip(*history[node.path], strict=True)
        traces = [
            plots.line("Delivered", dates, actual, plots.BLUE)
            | {"fill": "tozeroy", "fillcolor": "#0072B222"},
            plots.line("Entitled", dates, entitled, plots.RED, dash="dash"),
        ]
        axes = (
            plots.time_axis("day", scope.zone, nticks=4),
            plots.value_axis("Share (%)", range=[0, 1.08 * top]),
        )
        figure = plots.figure(traces, *axes, height=210, hovermode="x unified")
        panels.append(Plot(name, figure, _PANEL_WIDTHS[len(nodes)]))
    return panels
