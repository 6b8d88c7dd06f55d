"""Job ads, from the history, the epoch history, files for one job, condor_history and condor_q."""

from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from corehours.plugins import Batch
from corehours.readers.htcondor.classads import AdReader, Ads
from corehours.readers.htcondor.json_syntax import JsonLinesSyntax, JsonSyntax
from corehours.readers.htcondor.long_syntax import LongSyntax
from corehours.readers.htcondor.records import STATUSES, JobRecords

ATTRIBUTES = """
    AccountingGroup AcctGroup AcctGroupUser AllowedExecuteDuration AllowedJobDuration AllRemoteHosts
    AssignedGPUs ClusterId Cmd CompletionDate ConcurrencyLimits CpusProvisioned CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSlotTime CumulativeSuspensionTime EnteredCurrentStatus EpochAdType
    EpochWriteDate ExitBySignal ExitCode ExitSignal GlobalJobId GPUsAverageUsage GPUsMemoryUsage
    GPUsProvisioned HoldReasonCode HoldReasonSubCode JobBatchName JobCurrentStartDate JobDescription
    JobLastStartDate JobStartDate JobStatus JobUniverse LastHoldReasonCode LastHoldReasonSubCode
    LastJobLeaseRenewal LastJobStatus LastRemoteHost LastRemotePool LastRemoteWallClockTime LastVacateTime
    MachineAttrCpus0 MachineAttrSlotWeight0 MaxHosts MemoryProvisioned MemoryUsage NumJobReconnects Owner
    ProcId ProjectName QDate RemoteHost RemoteHosts RemotePool RemoteSysCpu RemoteUserCpu RemoteWallClockTime
    RequestCpus RequestGPUs RequestMemory ResidentSetSize ResidentSetSize_RAW RoutedToJobId ServerTime
    ShadowBday StarterExitStatus User
""".split()  # noqa: SIM905
_READ = frozenset(map(str.lower, ATTRIBUTES))
_OF_A_MACHINE = (
    "this is a machine's startd_history, which repeats the runs in the access point's files, so it was "
    "skipped. No action is needed"
)


class JobAds(AdReader):
    late_attribute = "user"

    @classmethod
    def is_own_kind(cls, names: Collection[str]) -> bool:
        return "clusterid" in names and any(
            name in names for name in ("qdate", "jobstatus", "epochwritedate")
        )

    @classmethod
    def is_read(cls, name: str) -> bool:
        return name in _READ or name.endswith("provisioned")

    def read_ads(self, ads: Ads, batch: Batch) -> None:
        batch.records += len(ads)
        ads = _complete(_of_jobs(ads, batch), batch)
        if len(ads):
            taken = self.state.get("time") or (
                None if self.source.taken.is_estimate else self.source.taken.epoch
            )
            JobRecords(ads, taken).add_to(batch)
            served = ads.number("servertime")
            batch.vouch_for(self.state.get("time") if np.isnan(served).all() else np.nanmax(served))


class CondorJobs(JobAds, LongSyntax):
    format = "htcondor_jobs"


class CondorJobsJson(JobAds, JsonSyntax):
    format = "htcondor_jobs_json"


class CondorJobsJsonLines(JobAds, JsonLinesSyntax):
    format = "htcondor_jobs_jsonl"


def _of_jobs(ads: Ads, batch: Batch) -> Ads:
    is_other = pc.not_equal(ads.text("epochadtype"), "EPOCH").fill_null(False).to_numpy(zero_copy_only=False)
    is_other |= ads.has("epochwritedate") & ~ads.has("jobstatus") & ~ads.has("qdate")
    batch.skip("record of a transfer or a start", is_other.sum())
    is_of_machine = ads.has("starterexitstatus") & ~is_other
    if is_of_machine.any():
        batch.skip("ad of a startd_history", is_of_machine.sum())
        batch.warn(_OF_A_MACHINE, ads.lines[is_of_machine][0], is_of_machine.sum())
    return ads.only(~is_other & ~is_of_machine)


def _complete(ads: Ads, batch: Batch) -> Ads:
    def is_count(name: str) -> np.ndarray:
        values = ads.number(name)
        return (values >= 0) & (values < 2**53) & (values % 1 == 0)

    usable = {
        "ClusterId": is_count("clusterid"),
        "ProcId": is_count("procid"),
        "QDate": is_count("qdate"),
        "JobStatus": np.isin(ads.number("jobstatus"), list(STATUSES)),
        "Owner": ads.has("owner") | ads.has("user"),
    }
    # A start that cannot be read must not pass for a job that never ran.
    for name in ("JobCurrentStartDate", "RemoteWallClockTime", "EpochWriteDate"):
        usable[name] = ~ads.has(name.lower()) | (ads.number(name.lower()) >= 0)
    is_usable = np.all(list(usable.values()), axis=0)
    for ad in np.flatnonzero(~is_usable):
        lacking = ", ".join(name for name, found in usable.items() if not found[ad])
        batch.reject(ads.lines[ad], f"the ad has no valid {lacking}")
    return ads.only(is_usable)
