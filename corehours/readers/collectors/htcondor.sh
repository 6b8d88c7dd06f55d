# What corehours reads of a job. The rest, such as its environment, would make the snapshots far larger.
job_attributes=$(echo '
    AccountingGroup AcctGroup AcctGroupUser AllowedExecuteDuration AllowedJobDuration AllRemoteHosts
    AssignedGPUs ClusterId Cmd CompletionDate ConcurrencyLimits CpusProvisioned CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSlotTime CumulativeSuspensionTime EnteredCurrentStatus ExitBySignal
    ExitCode ExitSignal GlobalJobId GPUsAverageUsage GPUsMemoryUsage GPUsProvisioned HoldReasonCode
    HoldReasonSubCode JobBatchName JobCurrentStartDate JobDescription JobLastStartDate JobStartDate JobStatus
    JobUniverse LastHoldReasonCode LastHoldReasonSubCode LastJobLeaseRenewal LastJobStatus LastRemoteHost
    LastRemotePool LastRemoteWallClockTime LastVacateTime MachineAttrCpus0 MachineAttrSlotWeight0 MaxHosts
    MemoryProvisioned MemoryUsage NumJobReconnects Owner ProcId ProjectName QDate RemoteHost RemoteHosts
    RemotePool RemoteSysCpu RemoteUserCpu RemoteWallClockTime RequestCpus RequestGPUs RequestMemory
    ResidentSetSize ResidentSetSize_RAW RoutedToJobId
    ServerTime ShadowBday User' | awk '{ for (i = 1; i <= NF; i++) printf "%s%s", count++ ? "," : "", $i }')

# log_path SETTING USUAL_NAME
log_path() {
    if [ -n "$logs" ]; then
        printf '%s\n' "$logs/$2"
    else
        ask condor_config_val "$1" 2>/dev/null
    fi
}

collect() {
    # The queue comes first, so that a job which leaves it meanwhile is in the history.
    # With logs set, the collector also works on a machine that has only the files.
    if [ -z "$logs" ] || command -v condor_q >/dev/null; then
        take condor_q -allusers -long -attributes "$job_attributes" && keep queue
        take condor_status -long -constraint 'DynamicSlot =!= true' && keep machines
    fi
    if ! history=$(log_path HISTORY history); then
        fail "condor_config_val does not give HISTORY; set env_file or logs at the top of this script"
    # The file is missing until a job leaves the queue, and after each rotation.
    elif ! copy_rotated history "$history" && [ ! -e "${history%/*}/job_queue.log" ]; then
        fail "no history file is in ${history%/*}; set logs at the top of this script"
    fi
    if epochs=$(log_path JOB_EPOCH_HISTORY epoch_history); then
        copy_rotated epochs "$epochs"
    fi
}
