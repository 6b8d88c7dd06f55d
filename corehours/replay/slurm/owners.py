"""Who runs each job: its association in the share tree, its fair-share factor and its usage so far."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.decay import Smooth
from corehours.accounting.fairshare.ledger import UsageLedger, encoded_payers, payers_named
from corehours.accounting.fairshare.period import Sources, nodes_at, rules_at, settings_of
from corehours.accounting.fairshare.rules.slurm import SlurmRules, held_tres
from corehours.accounting.fairshare.share_state import ShareState
from corehours.accounting.jobs.scheduler_names import scan_as_scheduled
from corehours.core.columns import by_distinct, epochs, grouped
from corehours.core.months import add_months, month_of, months_between
from corehours.core.notations.slurm_settings import fair_share_rules
from corehours.core.words import counted
from corehours.replay.slurm.configuration import ROOT_ASSOCIATION, Association
from corehours.replay.slurm.parameters import Parameters, tres_amounts
from corehours.replay.slurm.source import SlurmFiles
from corehours.store.parquet import read_parts

_USAGE_COLUMNS = (*SlurmRules.run_columns, "account", "user_name", "num_cores", "start_time", "counted_until")


class Owners:
    """A payer's number is that of its node in the tree."""

    def __init__(self, files: SlurmFiles, runs: pa.Table, start: float, time: float) -> None:
        """The tree and the settings are those of `time`. The usage is that of `start`."""
        self._files, self._start = files, start
        sources = Sources(files.parts, files.zone, files.cluster_zone)
        recorded = rules_at(settings_of(sources.settings), time)
        self.rules = SlurmRules(recorded.settings, recorded.known_ticks)
        self._decay = Smooth.halving_in(self.rules.number("half_life_seconds"))
        ledger = self._ledger_at_start(sources)
        encoded = encoded_payers(self.rules.payers(runs))
        payers = payers_named(encoded.dictionary)
        self.layout = self.rules.layout(nodes_at(sources.tree, time), [*payers, *ledger.payers], (), {})
        self.of_run = self.layout.node_of_payer[encoded.indices.to_numpy()]
        self.usage = self.layout.add_at(self.layout.node_of_payer[len(payers) :], ledger.balances[0])
        self._minutes: dict[tuple[str, float], list[tuple[list[Association], str, str, float]]] = {}

    def _ledger_at_start(self, sources: Sources) -> UsageLedger:
        month = month_of(self._start, self._files.zone)
        before = [part for part in sources.parts("fairshare_balances") if part.month == add_months(month, -1)]
        carried = read_parts("fairshare_balances", before)
        if not sources.parts("fairshare_balances"):
            for earlier in months_between(min([month, *sources.runs_by_month]), month)[:-1]:
                carried = UsageLedger(sources.period(earlier, []), carried=carried).closing_balances()
        ledger = UsageLedger(sources.period(month, []), carried=carried)
        ledger.advance(self._start)
        return ledger

    def associations(self, payer: int) -> list[Association]:
        """The payer's own association, and then the accounts above it."""
        nodes, found = self.layout.nodes, []
        while payer:
            node, parent = nodes[payer], self.layout.parent[payer]
            is_user = node.kind == "user" or (node.kind == "unmapped" and node.path.count("/") == 3)
            found.append(
                Association(nodes[parent].name, node.name, node.partition or "")
                if is_user
                else Association(node.name)
            )
            payer = parent
        return [*found, ROOT_ASSOCIATION]

    def rules_under(self, parameters: Parameters) -> SlurmRules:
        """The recorded rules, with the settings that Slurm's configuration or a what-if gives."""
        config, version = parameters.configuration.config, parameters.text("SLURM_VERSION")
        changes = fair_share_rules(parameters.priority_flags, version) if "PriorityFlags" in config else {}
        if "PriorityDecayHalfLife" in config:
            changes["half_life_seconds"] = str(parameters.seconds("PriorityDecayHalfLife"))
        for ours, theirs in (
            ("usage_reset_period", "PriorityUsageResetPeriod"),
            ("dampening_factor", "FairShareDampeningFactor"),
        ):
            changes |= {ours: parameters.text(theirs)} if theirs in config else {}
        return SlurmRules(self.rules.settings | changes, self.rules.known_ticks)

    def factors(self, rules: SlurmRules) -> Callable[[np.ndarray], np.ndarray]:
        """Returns the function that gives each payer's fair-share factor from each payer's own usage."""
        layout = self.layout
        state = ShareState(layout, np.zeros(layout.size), np.ones(layout.size, bool), layout.shares)
        figures = rules.figures_from_usage(state)
        return lambda usage: np.fmax(figures(layout.roll_up(usage))["factor"], 0)

    def minutes_so_far(
        self, tres: str, account: str | None, counts: Callable[[Sequence[Association], str, str], bool]
    ) -> float:
        """The TRES-seconds that count against a limit on minutes, of the runs that `counts` accepts.

        It is given a run's associations, QOS and partition. An account's limit starts from sshare's count.
        """
        since, reported = self._last_reset, 0.0
        if account is not None and account in self._report[1]:
            since = self._report[0]
            minutes = tres_amounts(self._report[1][account], "GrpTRESRaw").get(tres, 0)
            reported = minutes * 60 * math.exp(-self._decay.rate * (self._start - since))
        if (tres, since) not in self._minutes:
            self._minutes[tres, since] = list(self._used_since(tres, since))
        totals = self._minutes[tres, since]
        return reported + sum(used for owners, qos, queue, used in totals if counts(owners, qos, queue))

    @cached_property
    def _last_reset(self) -> float:
        return self.rules.last_reset(self._start, self._files.cluster_zone, default=0)

    @cached_property
    def _report(self) -> tuple[float, dict[str, str]]:
        with self._files.connect("limit_counter_records") as connection:
            rows = connection.execute(
                """
                SELECT epoch(time), account, max(minutes) FROM limit_counter_records
                WHERE NOT time_is_estimate AND epoch(time) BETWEEN ? AND ?
                GROUP BY time, account QUALIFY time = max(time) OVER ()
                """,
                [self._last_reset, self._start],
            ).fetchall()
        return (rows[0][0] if rows else 0), {account: minutes for _, account, minutes in rows}

    def _used_since(self, tres: str, since: float) -> Iterator[tuple[list[Association], str, str, float]]:
        parts = [
            part
            for part in self._files.of("job_runs")
            if "counted_until" in part.bounds
            and part.bounds["counted_until"][1] > since
            and part.bounds["start_time"][0] < self._start
        ]
        factors = self.rules.named("usage_factor")
        for runs in scan_as_scheduled(parts, _USAGE_COLUMNS):
            runs = runs.filter(
                (epochs(runs["start_time"]) < self._start) & (epochs(runs["counted_until"]) > since)
            )
            _, seconds = self._decay.over(
                since, self._start, epochs(runs["start_time"]), epochs(runs["counted_until"])
            )
            factor = by_distinct(runs["qos"], lambda qos: float(factors.get(qos, 1)), pa.float64()).fill_null(
                1
            )
            used = np.nan_to_num(held_tres(runs)(tres)) * factor.to_numpy() * seconds
            keys = pa.table(
                {
                    "account": pc.coalesce(runs["account_string"], runs["account"], ""),
                    **{name: runs[name].fill_null("") for name in ("qos", "queue")},
                    "user": runs["user_name"].fill_null(""),
                }
            )
            examples, of_run = grouped(keys)
            for row, total in zip(keys.take(examples).to_pylist(), np.bincount(of_run, used), strict=True):
                users = [
                    Association(row["account"], row["user"], partition) for partition in ("", row["queue"])
                ]
                above = self.associations(self._accounts.get(row["account"], 0))
                yield [*users, *above], row["qos"], row["queue"], total

    @cached_property
    def _accounts(self) -> dict[str, int]:
        return {node.name: number for number, node in enumerate(self.layout.nodes) if node.kind == "group"}

    def assumptions(self, rows: np.ndarray) -> Iterator[str]:
        if not self.rules.has_own_tree:
            yield (
                "No share tree is known, so accounts have equal shares, and so have their users. "
                "An account's limits do not reach the accounts below it. Add the output of `sacctmgr dump`."
            )
        elif strays := int(self.layout.is_unmapped[self.of_run[rows]].sum()):
            yield f"The share tree lacks the owners of {counted(strays, 'job')}, so their factor is 0."
