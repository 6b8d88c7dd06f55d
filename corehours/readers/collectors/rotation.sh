# copy_rotated KIND PATH...: these logs and their rotated files, also those beside the target of a link.
copy_rotated() {
    kind=$1
    shift
    for live; do
        shift
        for base in "$live" "$(readlink -f "$live")"; do
            [ -z "$base" ] || set -- "$@" "$base"[._-][0-9]* "$base".old "$base".gz "$base"
        done
    done
    copy_logs "$kind" "$@"
}
