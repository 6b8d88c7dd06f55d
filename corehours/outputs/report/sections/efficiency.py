"""Allocated time that did no work, or whose work was lost."""

from corehours.core import words
from corehours.outputs.report import plots
from corehours.outputs.report.model import Figure, Plot, ReportSection, Scope
from corehours.schemas import contract

TITLE = "Waste"
_RANKED = 8
_COLLECT = "CPU time is not measured: have the scheduler account it, and collect it (Slurm's TotalCPU)."


def section(scope: Scope) -> ReportSection:
    # Run the views' own SQL, but over these runs only.
    these_runs = f"WITH job_runs AS {scope.runs.replace('job_runs', 'main.job_runs', 1)}"
    users = scope.rows(f"""
        {these_runs} SELECT user_name, sum(wasted_core_hours) AS wasted,
            sum(core_hours) FILTER (cpu_efficiency IS NOT NULL), sum(core_hours * cpu_efficiency),
            sum(core_hours)
        FROM ({contract("job_efficiency").sql}) GROUP BY 1 ORDER BY wasted DESC, 1
    """)
    lost = scope.rows(f"""
        {these_runs} SELECT state, sum(core_hours) AS hours FROM ({contract("lost_hours").sql})
        GROUP BY 1 HAVING hours > 0 ORDER BY hours DESC, 1
    """)
    wasted, measured, cpu, total = (sum(row[index] or 0 for row in users) for index in range(1, 5))
    if not total or not (measured or lost):
        return ReportSection(TITLE, missing=_COLLECT if total else "No run of these days has finished.")
    result, sentences = ReportSection(TITLE, note=_COLLECT), []
    if measured:
        result.figures = [Figure(words.percent(cpu / measured), "CPU efficiency")]
        result.note = "Of finished runs. A core is idle where a job holds it and spends no CPU time on it."
        if (unmeasured := 1 - measured / total) > 1e-9:
            result.note += f" {words.percent(unmeasured)} of the core-hours are not measured, and left out."
        sentences.append(f"Cores sat idle within jobs for {words.amount(wasted)} core-hours.")
        top = [row for row in users[:_RANKED] if row[2]]
        series = {"Busy": [row[2] - row[1] for row in top], "Idle": [row[1] for row in top]}
        figure = plots.ranking([words.name(row[0]) for row in top], series, "Core-hours", stacked=True)
        result.plots.append(Plot("Users with the most idle cores", figure, 3))
    if lost:
        states, hours = zip(*lost, strict=True)
        share = words.percent(sum(hours) / total)
        sentences.append(f"Runs that failed or were requeued took {share} of the core-hours.")
        figure = plots.ranking([state.replace("_", " ") for state in states], {"Lost": hours}, "Core-hours")
        result.plots.append(Plot("Runs that failed or were requeued", figure, 3))
    result.findings = [" ".join(sentences)]
    return result
