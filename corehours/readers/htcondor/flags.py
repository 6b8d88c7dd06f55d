"""Advice as submit commands, which condor_submit also takes as arguments."""

import math
from collections.abc import Iterator

from corehours.plugins import AdvisedRequest


def submit_commands(request: AdvisedRequest, settings: object) -> Iterator[str]:
    if request.changes_cores:
        yield f"request_cpus={request.cores}"
    if request.memory_gb:
        yield f"request_memory={math.ceil(round(request.memory_gb * 1024, 6))}MB"
    if request.seconds:
        yield f"allowed_job_duration={math.ceil(request.seconds)}"
