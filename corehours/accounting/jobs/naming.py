"""Which runs are meant by a job as people write it."""

import re

from corehours.core.errors import CorehoursError

_SERVER = re.compile(r"(?<=[\d\]])\.[A-Za-z].*")
_TASK = re.compile(r"(.+?)(?:[_.](\d{1,18})|\[(\d{1,18})\])")


def readings_of(job: str) -> list[tuple[str, int | None]]:
    """Each job_id and task_id that 19, 19_3, 19[3], 19.3 or 19.server may mean, the literal one first."""
    bare = _SERVER.sub("", job).removesuffix("[]")
    found: list[tuple[str, int | None]] = [(job, None), (bare, None)]
    if task := _TASK.fullmatch(bare):
        found.append((task[1], int(task[2] or task[3])))
    return list(dict.fromkeys(found))


def is_job(job_id: str, given: str) -> str:
    """SQL, from two expressions: whether it is that job or, as 20+1 is of 20, one of its parts."""
    # The first condition lets a join use a hash table.
    return f"""(split_part({job_id}, '+', 1) = split_part({given}, '+', 1)
        AND {given} IN ({job_id}, regexp_replace({job_id}, '^(\\d+)\\+\\d+$', '\\1')))"""


def is_named(job: str) -> tuple[str, dict[str, str]]:
    """SQL for a table with run_id, job_id and task_id, and its parameters. `job` may also be a run_id."""
    conditions, values = ["run_id = $job0"], {}
    for index, (job_id, task) in enumerate(readings_of(job.strip())):
        values[f"job{index}"] = job_id
        conditions.append(
            is_job("job_id", f"$job{index}") + ("" if task is None else f" AND task_id = {task}")
        )
    return f"({' OR '.join(conditions)})", values


def no_such_job(job: str, cluster: str | None) -> CorehoursError:
    place = f" on {cluster}" if cluster else ""
    return CorehoursError(
        f"there is no job {job!r}{place}; `corehours status` shows how far the tables reach"
    )
