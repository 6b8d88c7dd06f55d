"""The rules that keep a waiting job from starting."""

from corehours.replay.job import UNLIMITED, Job
from corehours.replay.policy import PolicyHost

IMPOSSIBLE = "impossible dependency"


def broken_rule(host: PolicyHost, job: Job) -> str | None:
    """Returns the first rule that starting the job would break, in Cleo's order and wording."""
    if job.cores > host.capacity:
        return "wait for blocked cpus"
    if (reopens := host.windows.closed_until(job.user, host.now, host.now + job.limit)) is not None:
        host.request_pass(reopens)
        return "time restrictions"
    if reason := _broken_user_limit(host, job):
        return reason
    if job.cores > host.free or job not in host.attributes:
        return None
    attributes = host.attributes[job]
    if (earliest := as_number(attributes.get("aftertime"))) > host.now:
        host.request_pass(earliest)
        return "aftertime attribute restriction"
    return _broken_dependency(host, attributes)


def as_number(value: object) -> float:
    """Converts a value as Perl does, so anything that is not a number counts as 0."""
    try:
        number = float(str(value))
    except ValueError:
        return 0
    return number if abs(number) < 1e15 else 0


def _broken_user_limit(host: PolicyHost, job: Job) -> str | None:
    cores, hours, runs = (
        host.config.number(name, job.user) for name in ("max_sum_np", "max_cpuh", "max_run")
    )
    tasks = host.config.number("max_tasks", job.user) if host.follows_guide else 0
    if not (cores or hours or runs or tasks):
        return None
    own = [other for other in (*host.running, *host.gathering) if other.user == job.user]
    if 0 < cores < sum(other.held for other in own) + job.cores:
        return "maximum np reached"
    promised = sum(other.held * other.limit for other in own if other.limit < UNLIMITED)
    if hours > 0 and job.limit < UNLIMITED and job.limit * job.cores > hours * 3600 - promised:
        return "maximum cpu*hours reached"
    # Cleo's code lets one job more than max_run start. Its guide describes max_tasks, which is exact.
    return "maximum runned reached" if 0 < runs < len(own) or 0 < tasks <= len(own) else None


def _broken_dependency(host: PolicyHost, attributes: dict[str, object]) -> str | None:
    outcomes = []
    for kind in ("run", "ok", "fail"):
        ids = attributes.get(f"wait_for_{kind}") or []
        for other in ids if isinstance(ids, list | tuple) else [ids]:
            outcomes.append(_is_met(kind, host.jobs.get(int(as_number(other)))))
    has_failed = [outcome is False for outcome in outcomes]
    if attributes.get("wait_cond_type") == "o":
        is_ready, is_impossible = any(outcomes), all(has_failed)
    else:
        is_ready, is_impossible = all(outcomes), any(has_failed)
    if not outcomes or is_ready:
        return None
    return IMPOSSIBLE if is_impossible else "wait for dependency"


def _is_met(kind: str, job: Job | None) -> bool | None:
    """Returns whether a dependency on this job is met, or None if that is not decided yet."""
    if job and job.state == "deleted":
        return False
    if job and kind == "run":
        return job.start is not None or None
    if job and job.state == "finished":
        return (kind == "fail") == bool(job.exit_status or job.exit_signal or job.timed_out)
    return None
