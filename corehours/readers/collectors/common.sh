# corehours passes over hidden names, so unfinished files and the collector's state lie under these.
work=.work
state=.state
status=0

# The run goes on, so that one failure does not cost the night's other files.
fail() {
    printf 'corehours collector: %s\n' "$*" >&2
    status=1
}

die() {
    fail "$@"
    exit 1
}

# A command that hangs would hold the lock, and so stop every later run.
ask() {
    timeout --foreground --kill-after=60 3600 "$@" </dev/null 9>&-
}

# remember NAME FILE
remember() {
    mv -f "$2" "$state/$1" || fail "cannot write $folder/$state/$1"
}

utc() {
    date -u -d "@$1" "+$2"
}

send() {
    # Old releases of rsync hand the path to the remote shell. rrsync refuses the option that stops that.
    case $push in
        *[!A-Za-z0-9@:/._~-]*) set -- --protect-args ;;
    esac
    # Without --partial or --inplace, a file has a hidden name at the far end until it is whole.
    rsync "$@" --recursive --times --compress --timeout=600 \
        --include='/logs/***' --include='/snapshots/***' --exclude='*' ./ "$push/" </dev/null 9>&-
}

# A name begins with the day on which the file was first written. Both that and its last change must be old.
remove_old_files() {
    [ "$keep_days" -gt 0 ] || return 0
    oldest=$(utc $((now - keep_days * 86400)) %Y%m%d)
    find . -type f \( -path './snapshots/*' -o -path './logs/*' \) -mtime "+$((keep_days - 1))" \
        -name '2[0-9][0-9][0-9][01][0-9][0-3][0-9][T-][0-9][0-9][0-9][0-9][0-9][0-9][Z-]*' |
        awk -F/ -v oldest="$oldest" 'substr($NF, 1, 8) < oldest' |
        while IFS= read -r old; do rm -f "$old" || exit; done || fail "cannot remove old files from $folder"
}

main() {
    if [ -n "$env_file" ]; then
        [ -r "$env_file" ] || die "cannot read $env_file"
        # shellcheck source=/dev/null
        . "$env_file"
    fi
    export LC_ALL=C PATH="$PATH:/usr/local/bin"
    # Logs hold command lines.
    umask 027
    for tool in flock timeout gzip cmp; do
        command -v "$tool" >/dev/null || die "$tool is not installed"
    done
    { mkdir -p "$folder/$state" && cd "$folder" && touch "$state/lock"; } || die "cannot write to $folder"

    # The kernel lets go of the lock when its holder dies, so none is ever stale.
    exec 9>>"$state/lock"
    flock -n 9
    case $? in
        0) ;;
        1) printf 'corehours collector: another run is at work in %s\n' "$folder" >&2 && exit 0 ;;
        *) die "cannot lock $folder/$state/lock" ;;
    esac
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    { rm -rf "$work" && mkdir "$work"; } || die "cannot write to $folder"

    now=$(date +%s)
    collect
    if [ -n "$push" ] && ! send; then
        die "rsync to $push failed; the files stay in $folder and go with the next run"
    fi
    remove_old_files
    exit "$status"
}
