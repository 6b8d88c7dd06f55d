find_logs() {
    configuration=${LSF_ENVDIR:-/etc}/lsf.conf
    shared=$(sed -n 's/^[[:space:]]*LSB_SHAREDIR=//p' "$configuration" | tail -n 1 | tr -d '"' | sed 's/[[:space:]]*$//')
    if [ -z "$shared" ]; then
        fail "LSB_SHAREDIR is not in $configuration; set env_file or logs at the top of this script"
        return 1
    fi
    if ! ask lsid >"$work/output"; then
        fail "'lsid' failed; set logs at the top of this script to do without it"
        return 1
    fi
    logs=$shared/$(sed -n 's/^My cluster name is //p' "$work/output")/logdir
}

collect() {
    [ -n "$logs" ] || find_logs || return
    copy_rotated accounting "$logs/lsb.acct" ||
        fail "no lsb.acct can be read in $logs; set logs at the top of this script"
}
