"""Finds the runs that a job ID means, however a user writes it."""

import re

from corehours.core.errors import CorehoursError

_SERVER = re.compile(r"(?<=[\d\]])\.[A-Za-z].*")
_TASK = re.compile(r"(.+?)(?:[_.](\d{1,18})|\[(\d{1,18})\])")


def possible_ids(job: str) -> list[tuple[str, int | None]]:
    """Lists each (job_id, task_id) that 19, 19_3, 19[3], 19.3 or 19.server may mean, the literal first."""
    bare = _SERVER.sub("", job).removesuffix("[]")
    found: list[tuple[str, int | None]] = [(job, None), (bare, None)]
    if task := _TASK.fullmatch(bare):
        found.append((task[1], int(task[2] or task[3])))
    return list(dict.fromkeys(found))


def is_job(job_id: str, given: str) -> str:
    """Returns SQL that tests whether `job_id` is the job `given` or a component of it, as 20+1 is of 20."""
    # The first condition lets a join use a hash table.
    return f"""(split_part({job_id}, '+', 1) = split_part({given}, '+', 1)
        AND {given} IN ({job_id}, regexp_replace({job_id}, '^(\\d+)\\+\\d+$', '\\1')))"""


def is_named(job: str) -> tuple[str, dict[str, str]]:
    """Returns an SQL condition that selects the runs of a job ID or run_id, and its parameters."""
    conditions, values = ["run_id = $job0"], {}
    for index, (job_id, task) in enumerate(possible_ids(job.strip())):
        values[f"job{index}"] = job_id
        condition = is_job("job_id", f"$job{index}")
        conditions.append(condition if task is None else f"{condition} AND task_id = {task}")
    return f"({' OR '.join(conditions)})", values


def no_such_job(job: str, cluster: str | None) -> CorehoursError:
    place = f" on {cluster}" if cluster else ""
    advice = "`corehours status` shows how far the tables reach"
    if (array := possible_ids(job)[-1])[1] is not None:
        advice = f"`corehours job {array[0]}` shows the tasks of that array, and {advice}"
    return CorehoursError(f"there is no job {job!r}{place}; {advice}")
