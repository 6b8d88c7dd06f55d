"""Presents jobs as Cleo does, as task records and as the fields of events."""

from typing import Any

from corehours.replay.host import Host
from corehours.replay.job import UNLIMITED, Job
from corehours.replay.limits import as_number

_SIGKILL = 9
# The task fields whose initial value is a setting of the user's, with that setting's name.
_FROM_SETTINGS = {
    **{name: name for name in ("pe_select", "occupy_full_node", "temp_dir", "use_file", "rsh_filter")},
    **{name: name for name in ("run_via_mons", "outfile", "repfile")},
    **{"one_rep": "one_report", "file_mask": "attach_mask", "com_line": "exec_line"},
}
_SWITCHES = ("run_via_mons", "one_rep")
_LISTS = ("task_args", "env", "wait_for_run", "wait_for_ok", "wait_for_fail")
_GUIDE_NAMES = {"args": "task_args", "out": "outfile", "rep": "repfile"}
_JOB_TEXTS = {"user": "user", "group": "group", "task": "name"}


class Tasks:
    def __init__(self, host: Host) -> None:
        self._host = host
        # Running jobs whose `start` event is still to come or under way.
        self.unannounced: set[Job] = set()

    def duration(self, job: Job) -> float:
        return job.limit if job.limit < UNLIMITED else 0

    def deadline(self, job: Job) -> float:
        return self.duration(job) and (self._host.now if job.start is None else job.start) + job.limit

    def _shows_deadline(self, job: Job) -> bool:
        return job.start is not None and job not in self.unannounced and not self._host.follows_guide

    def record(self, job: Job) -> dict[str, Any]:
        host = self._host
        fields: dict[str, Any] = {name: [] for name in _LISTS} | {"dir": "", "wait_cond_type": "a"}
        for name, setting in _FROM_SETTINGS.items():
            fields[name] = host.config.get(setting, job.user) or (0 if name in _SWITCHES else "")
        fields |= {"task_args": [job.name] if job.name else []}
        fields |= dict.fromkeys(("queue", "owner"), host.config.queue)
        fields |= {name: getattr(job, own) for name, own in _JOB_TEXTS.items()}
        fields |= {"id": job.id, "np": job.cores, "priority": job.priority, "added": job.submit}
        fields |= {"blocks": job.blocks, "npextra": job.extra_cores}
        fields["timelimit"] = self.deadline(job) if self._shows_deadline(job) else self.duration(job)
        if job.start is not None:
            names = host.processors.of_job[job]
            fields |= {"time": job.start, "nodes": self._nodes(job), "extranodes": names[job.cores :]}
        elif host.follows_guide:
            fields["time"] = job.submit
        fields |= {name: value for name, value in host.attributes.get(job, {}).items() if name in fields}
        if host.follows_guide:
            fields |= {name: fields[real] for name, real in _GUIDE_NAMES.items()}
        return fields

    def overwrite(self, job: Job, name: str, value: Any) -> None:
        """Sets a task's field. Unknown fields, and those that the simulation decides, are ignored."""
        host = self._host
        if name == "priority":
            host.set_priority(job, as_number(value))
        elif name == "timelimit":
            seconds = as_number(value) - (job.start or 0 if self._shows_deadline(job) else 0)
            host.set_limit(job, max(seconds, 0.001) if as_number(value) > 0 else UNLIMITED)
        elif name == "np":
            if job.state == "waiting" and as_number(value) >= 1:
                job.cores = int(as_number(value))
        elif name == "blocks":
            host.set_blocks(job, [str(block) for block in value] if isinstance(value, list) else [])
        elif name in _JOB_TEXTS:
            setattr(job, _JOB_TEXTS[name], str(value or ""))
        elif name in self.record(job) and name not in ("id", "npextra", "nodes", "extranodes"):
            host.attributes[job][_GUIDE_NAMES.get(name, name)] = value
        host.touch(job)

    def event_fields(self, name: str, job: Job) -> dict[str, Any]:
        is_deadline = name == "finish" or self._host.follows_guide
        fields: dict[str, Any] = {"id": job.id, "user": job.user, "np": job.cores}
        fields["timelimit"] = self.deadline(job) if is_deadline else self.duration(job)
        if name in ("add", "priority"):
            fields["is_own"] = 1
        if name == "priority":
            fields |= {"old_priority": job.previous_priority, "new_priority": job.priority}
        if name in ("start", "finish"):
            fields |= {"npextra": job.extra_cores, "nodes": self._nodes(job)}
        if name == "start":
            fields["time"] = job.start
        if name == "finish":
            fields |= {"start": job.start, "worktime": job.end - (job.start or 0), "core": 0}
            fields |= {"status": job.exit_status, "signal": job.exit_signal, "special": "", "timedout": 0}
            if job.timed_out:
                fields |= {"signal": _SIGKILL, "special": "Time limit exceeded", "timedout": 1}
        return fields

    def _nodes(self, job: Job) -> str | list[str]:
        names = self._host.processors.of_job[job][: job.cores]
        return names if self._host.follows_guide else ",".join(names)
