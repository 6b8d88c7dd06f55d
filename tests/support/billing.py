"""A site whose runs are given directly, so that only billing's own steps have to be built."""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import floor
from zoneinfo import ZoneInfo

from corehours.accounting.billing.closing import close_month
from corehours.accounting.billing.monthly_charges import MonthlyCharges
from corehours.core.months import month_of
from corehours.core.site import Site
from corehours.engine.build import build_step
from corehours.engine.registry import step_of
from corehours.engine.state import State
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key, TaskOutput, published_file
from corehours.store.lock import writing
from corehours.store.parquet import write_part
from tests.support.sites import command, make_site, records

ZONE = "America/New_York"
RATE = "[[rates]]\nfrom = 2026-01-01\ncore_hour = 0.03\ngpu_hour = 0.90\n"
_DEFAULTS = {"user_name": "ann", "account": "lab", "queue": "batch", "state": "completed"}
_SIZE = {"num_cores": 10, "num_gpus": 0}
_MAY_BE_NULL = (
    "task_id",
    "job_name",
    "qos",
    "gpu_model",
    "max_mem_gb",
    "num_hosts",
    "billing",
    "source_file",
)
USAGE_FACTORS = {"high": 2, "low": 0.5}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(ZONE)).timestamp()


def rate(*lines, first="2026-01-01"):
    return "\n".join(["[[rates]]", f"from = {first}", *lines, ""])


def run(job, start="2026-01-10", hours=10, **columns):
    start = at(start) if isinstance(start, str) else start
    end = start + round(hours * 3600)
    times = {"submit_time": start, "start_time": start, "finish_time": end, "counted_until": end}
    names = {"run_id": f"{job}.{columns.get('task_id')}@{start}", "job_id": str(job)}
    sizes = _SIZE | {"run_seconds": end - start}
    row = dict.fromkeys(_MAY_BE_NULL) | _DEFAULTS | times | names | sizes | {"holds": ()} | columns
    resources = None if row["billing"] is None else f"billing={row['billing']}"
    return {"gpu_equivalents": row["num_gpus"], "resources": resources} | row


def hold(resource, name, amount, word=None, units=None, seconds=None):
    """For a run's `holds`, which become its rows of job_resources."""
    as_scheduled = {"scheduler_name": word or name or resource, "scheduler_amount": units or amount}
    return {"resource": resource, "name": name, "amount": amount, "seconds": seconds} | as_scheduled


def _resource_rows(one):
    for held in one["holds"]:
        seconds = min(held["seconds"] or one["run_seconds"], one["run_seconds"])
        times = {"start_time": one["start_time"], "end_time": one["start_time"] + seconds}
        yield (
            held | times | {"held_seconds": seconds} | {n: one[n] for n in ("run_id", "account", "user_name")}
        )


def cents(value):
    """Halves away from zero."""
    return Decimal(floor(abs(Fraction(value)) * 100 + Fraction(1, 2)) * (1 if value >= 0 else -1)) / 100


def expected_amounts(runs, rate_on):
    """By month, account and user, for cores and holds, walking each day by day.

    `rate_on` takes the day and the resource, which is `cpu` for cores.
    """
    seconds = Counter()
    for one in runs:
        cores = {"resource": "cpu", "amount": one["num_cores"], "end_time": one["finish_time"]}
        amount = (one["billing"] or 0) * USAGE_FACTORS.get(one["qos"], 1)
        for held in (cores, cores | {"resource": "billing", "amount": amount}, *_resource_rows(one)):
            position = one["start_time"]
            while position < held["end_time"]:
                day = datetime.fromtimestamp(position, ZoneInfo(ZONE)).date()
                midnight = min(at(date.isoformat(day + timedelta(1))), held["end_time"])
                line = f"{day:%Y-%m}", one["account"], one["user_name"], held["resource"]
                rate = rate_on(day, held["resource"])
                seconds[(*line, rate)] += Fraction(held["amount"]) * Fraction(midnight - position)
                position = midnight
    amounts = Counter()
    for (*key, _, rate), total in seconds.items():
        amounts[tuple(key)] += cents(total * Fraction(rate) / 3600)
    return {key: amount for key, amount in amounts.items() if amount}


class Centre:
    def __init__(self, folder, config=RATE, runs=(), top=""):
        self.folder, self.config, self.runs, self.top = folder, config, list(runs), top
        self.cluster, self.now = "c", at("2026-06-01")

    @property
    def site(self):
        return Site(self.folder)

    def build(self, *more_tables):
        """Returns the months that each step rebuilt. The tests on whole sites cover validation."""
        cluster = f'[clusters.{self.cluster}]\nscheduler = "csv"\nfiles = []\n'
        make_site(self.folder, f'timezone = "{ZONE}"\n{self.top}\n{cluster}{self.config}')
        site = self.site
        with writing(site):
            state = State(site)
            vars(state)["_latest_times"] = {self.cluster: self.now}
            state.staged.outputs["job_runs"] = self._run_outputs()
            build_step(step_of("usage_daily"), state)
            if site.settings.prices_billing:
                vars(state)["readings"] = {}
                state.staged.outputs["share_settings"] = self._usage_factors()
                build_step(step_of("job_billing"), state)
            spending = ["spending_daily"] if "budgets" in more_tables else []
            tables = ("pending_corrections", "charges", *spending, *more_tables)
            built = {name: sorted(k.month or "" for k in build_step(step_of(name), state)) for name in tables}
            state.staged.notes = {"zone": ZONE, "clusters": {self.cluster: {"now": self.now}}}
            state.staged.save(site, published_file(site))
        return built

    def _run_outputs(self):
        by_month, outputs = defaultdict(list), {}
        for one in sorted(self.runs, key=lambda one: one["run_id"]):
            by_month[month_of(one["start_time"], ZONE)].append(one)
        for month, own in by_month.items():
            key = Key(self.cluster, month)
            tables = {"job_runs": own, "job_resources": [row for one in own for row in _resource_rows(one)]}
            parts = tuple(self._part(table, key, rows) for table, rows in tables.items() if rows)
            outputs[key] = TaskOutput("", parts)
        return outputs

    def _usage_factors(self):
        names, values = (
            [f"usage_factor.{qos}" for qos in USAGE_FACTORS],
            list(map(str, USAGE_FACTORS.values())),
        )
        rows = conform("share_settings", {"name": names, "value": values, "source": "scheduler"})
        key = Key(self.cluster)
        return {
            key: TaskOutput(
                "", (write_part(self.folder / "warehouse/tables", "share_settings", key, [rows]),)
            )
        }

    def _part(self, table, key, rows):
        names = [name for name in rows[0] if name not in ("holds", "seconds", "billing")]
        columns = {name: [row.get(name) for row in rows] for name in names}
        columns |= {"cluster": key.cluster, "month": key.month}
        return write_part(self.folder / "warehouse/tables", table, key, [conform(table, columns)])

    def close(self, month):
        self.build()
        close_month(self.site, month)
        self.build()

    def lines(self, month, *columns):
        rows = MonthlyCharges(self.site, month).lines
        return [tuple(float(v) if isinstance(v := row[n], Decimal) else v for n in columns) for row in rows]

    def adjust(self, *rows):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "adjust.csv").write_text(
            "\n".join(["action,job,account,amount,month,reason", *rows, ""])
        )
        if "adjust.csv" not in self.top:
            self.top += '\nbilling.adjustments = "adjust.csv"'

    def organise(self, *rows):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "org.csv").write_text("\n".join(["account,parent,from,to", *rows, ""]))
        if "org.csv" not in self.top:
            self.top += '\norganisation = "org.csv"'

    def command(self, *arguments):
        return command(*arguments, "--site", self.folder)

    def records(self, sql):
        return records(self.folder, sql)
