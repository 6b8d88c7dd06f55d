# take COMMAND...: adds its output, under a label with the time, to what `keep` will write.
take() {
    take_unless_none '' "$@"
}

# take_unless_none PATTERN COMMAND...: for commands that fail, with this message, when they have nothing to show.
take_unless_none() {
    none=$1
    shift
    taken=$(date +%s)
    ask "$@" >"$work/output" 2>"$work/errors"
    code=$?
    if [ "$code" -eq 1 ] && [ -n "$none" ] && grep -Eq "$none" "$work/errors"; then
        cat "$work/errors" >>"$work/output"
    elif [ "$code" -ne 0 ]; then
        cat "$work/errors" >&2
        fail "'$*' failed with status $code"
        return 1
    # pbs_rstat exits with 0 when the server refuses it, and its silence would pass for no reservations.
    elif [ ! -s "$work/output" ] && grep -q "^$1: " "$work/errors"; then
        cat "$work/errors" >&2
        fail "'$*' printed nothing but an error"
        return 1
    fi
    if ! { printf '### %s %s\n' "${as_of:-$taken}" "$*" && awk 1 "$work/output"; } >>"$work/snapshot"; then
        die "cannot write to $folder"
    fi
}

# keep KIND: makes one file of what was taken since the last.
keep() {
    [ -s "$work/snapshot" ] || return 1
    stem=snapshots/$(utc "$now" %Y%m%dT%H%M%SZ)-$1
    target=$stem.txt.gz
    repeat=1
    while [ -e "$target" ]; do
        repeat=$((repeat + 1))
        target=$stem-$repeat.txt.gz
    done
    { mkdir -p snapshots && gzip -n "$work/snapshot" && mv "$work/snapshot.gz" "$target"; } ||
        die "cannot write $folder/$target"
}
