# JobName comes last, as it can hold the delimiter.
columns=Cluster,JobID,User,Group,Account,Partition,QOS,WCKey,Reservation,ReservationId,State,ExitCode
columns=$columns,Submit,Eligible,Start,End,ElapsedRaw,Suspended,TimelimitRaw,NNodes,NCPUS,ReqCPUS,ReqMem
columns=$columns,ReqTRES,AllocTRES,NodeList,Constraints,NTasks,MaxRSS,TRESUsageInTot,TRESUsageInAve
columns=$columns,AdminComment,ConsumedEnergyRaw,UserCPU,SystemCPU,JobName
# Associations and QOS have these in every Slurm since 19.05.
limits=Priority,GrpJobs,GrpJobsAccrue,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpWall
qos_limits=MaxJobsPU,MaxTRESPU,MaxTRESRunMinsPU,MaxJobsPA,MaxTRESPA,MaxTRESRunMinsPA
qos_limits=$qos_limits,MaxJobsAccruePU,MaxJobsAccruePA,MinPrioThreshold
# Records can reach the database late.
overlap=$((2 * 86400))
# A long catch-up goes in pieces, to spare slurmdbd.
longest_window=$((7 * 86400))
# A window is halved, down to this, while it exceeds slurmdbd's MaxQueryTimeRange or its limit on size.
shortest_window=600
too_much='Too wide of a date range|Query result exceeds size limit'

moment() {
    utc "$1" %Y-%m-%dT%H:%M:%S
}

# start_of KIND: from when to ask. A change of `since` starts afresh.
start_of() {
    reached='' reached_since=''
    [ ! -f "$state/$1" ] || read -r reached reached_since <"$state/$1"
    case $reached in
        '' | *[!0-9]*) echo "$first" ;;
        *) if [ "$reached_since" = "$since" ]; then
            echo $(((reached < now ? reached : now) - overlap))
        else
            echo "$first"
        fi ;;
    esac
}

# reach KIND TIME
reach() {
    echo "$2 $since" >"$work/reached" && remember "$1" "$work/reached"
}

# take_jobs FROM UNTIL: returns 2, and says nothing, if slurmdbd wants a shorter window and there is one.
take_jobs() {
    status_before=$status
    take sacct --allusers --duplicates --parsable2 --noconvert \
        --starttime "$(moment "$1")" --endtime "$(moment "$2")" --format "$columns" 2>"$work/said"
    taken_status=$?
    # Up to 22.05, sacct exits with errno, which a failed query may leave at 0.
    if [ "$taken_status" -eq 0 ] && ! grep -Eq "$too_much|DBD_GET_JOBS_COND|error: slurmdbd:" "$work/errors"; then
        return 0
    fi
    rm -f "$work/snapshot"
    if grep -Eq "$too_much" "$work/errors" && [ $(($2 - $1)) -ge $((2 * shortest_window)) ]; then
        status=$status_before
        return 2
    fi
    cat "$work/said" >&2
    [ "$taken_status" -ne 0 ] || fail "sacct failed: $(cat "$work/errors")"
    return 1
}

collect_jobs() {
    from=$(start_of sacct)
    window=$longest_window
    while [ "$from" -lt "$now" ]; do
        # The label has the window's end, because the dump vouches for nothing later.
        as_of=$((from + window < now ? from + window : now))
        take_jobs "$from" "$as_of"
        case $? in
            1) break ;;
            2) window=$(((as_of - from) / 2)) && continue ;;
        esac
        if [ "$as_of" -lt "$now" ] && [ "$(wc -l <"$work/output")" -le 1 ]; then
            rm "$work/snapshot"
        else
            keep "sacct-$(utc "$from" %Y%m%d)"
        fi
        reach sacct "$as_of"
        from=$as_of
    done
    as_of=
}

# collect_history event|reservation COLUMNS
collect_history() {
    take sacctmgr --parsable2 show "$1" "cluster=$cluster" \
        "start=$(moment "$(start_of "$1")")" "end=$(moment "$now")" "format=$2" &&
        keep "$1-history" && reach "$1" "$now"
}

# take_totals FROM UNTIL
take_totals() {
    [ "$1" != "$2" ] || return 0
    for report in AccountUtilizationByUser Utilization; do
        take sreport --parsable2 -t seconds -T cpu,billing,gres/gpu cluster "$report" "start=$1" "end=$2" || return
    done
}

# Last month, and this month's whole days, once a day. Slurm sums up each hour after it has ended, in local time.
collect_totals() {
    day=$(date -d "@$((now - 600))" +%Y-%m-%d)
    echo "$day" >"$work/day"
    ! cmp -s "$work/day" "$state/totals" || return 0
    month=${day%-*}-01
    if take_totals "$(date -d "$month 1 month ago" +%Y-%m-%d)" "$month" && take_totals "$month" "$day"; then
        remember totals "$work/day"
    fi
    keep totals
}

collect() {
    export SLURM_TIME_FORMAT=%s
    ! command -v sreport >/dev/null || collect_totals
    # Times are printed as epochs and asked for in UTC, which has no repeated hour.
    export TZ=UTC
    first=$((now - 365 * 86400))
    if [ -n "$since" ]; then
        # The day begins up to 14 hours earlier in the cluster's own zone.
        first=$(date -u -d "$since 14 hours ago" +%s) || die "since is not a day: $since"
    fi
    collect_jobs

    take scontrol show config || return
    cluster=$(awk '$1 == "ClusterName" { print $3 }' "$work/output")
    priority=$(awk '$1 == "PriorityType" { print $3 }' "$work/output")
    take scontrol --all show partition
    take sacctmgr --parsable2 show assoc "cluster=$cluster" \
        "format=Cluster,Account,User,Partition,ParentName,Share,$limits,MaxJobs,MaxJobsAccrue"
    take sacctmgr --parsable2 show qos "format=Name,UsageFactor,Flags,$limits,$qos_limits"
    if [ "$priority" = priority/multifactor ]; then
        take sshare --all --long --parsable2
        take sshare --all --parsable2 --format=Account,User,GrpTRESRaw
    fi
    keep shares

    take scontrol --all show node && keep nodes
    take scontrol show licenses && keep licenses
    take scontrol show reservation && keep reservations
    collect_history event Cluster,NodeName,ClusterNodes,Start,End,State,TRES
    collect_history reservation Cluster,ID,Name,Start,End,NodeName,Flags,TRES,UnusedWall
}
