# A log is known by its content, since rotation changes its name. Each has one copy, which grows with it.
# The state lists the logs that are copied to their end, as "time:size:inode copy", so they are not read again.

# copy_logs KIND PATH...: returns 1 if none of them exists.
copy_logs() {
    kind=$1
    shift
    stat -L -c '%Y:%s:%i %n' "$@" 2>/dev/null | sort -s -t: -k1,1n >"$work/found" ||
        die "cannot write to $folder"
    [ -s "$work/found" ] || return 1
    { mkdir -p "logs/$kind" && touch "$state/$kind" && : >"$work/copied" && sort_out; } ||
        die "cannot write to $folder"
    serial=0
    while IFS= read -r entry; do
        copy_log "${entry%% *}" "${entry#* }" || fail "cannot copy ${entry#* } to $folder"
    done <"$work/changed"
    remember "$kind" "$work/copied"
}

# Lists the logs that changed, and the copies that they may continue: those of no unchanged log.
sort_out() {
    awk -v copied="$work/copied" '
        FILENAME == ARGV[1] { copy[$1] = $2; next }
        met[$1]++ || $1 ~ /:0:/ { next }
        $1 in copy { print $1, copy[$1] >copied; next }
        { print }' "$state/$kind" "$work/found" >"$work/changed" &&
        find "logs/$kind" -type f | sort |
        awk 'FILENAME == ARGV[1] { taken[$2]; next } !($0 in taken)' "$work/copied" - >"$work/open"
}

unpack() {
    case $1 in
        *.gz) gzip -dc ;;
        *.bz2) bzip2 -dc ;;
        *.xz) xz -dc ;;
        *.zst) zstd -dcq ;;
        *) cat ;;
    esac <"$1"
}

is_packed() {
    case $1 in
        *.gz | *.bz2 | *.xz | *.zst) return 0 ;;
        *) return 1 ;;
    esac
}

# copy_log SIGNATURE PATH
copy_log() {
    # A folder, or a file that was rotated away this moment and is found under its new name next time.
    [ -f "$2" ] || return 0
    unpack "$2" >"$work/log" || return
    size=$(wc -c <"$work/log")
    copy=
    while IFS= read -r open; do
        held=$(wc -c <"$open")
        if is_packed "$open"; then
            cmp -s "$open" "$2" && copy=$open held=$size
        else
            cmp -s -n $((held < size ? held : size)) "$open" "$work/log" && copy=$open
        fi
        [ -z "$copy" ] || break
    done <"$work/open"

    if [ -n "$copy" ]; then
        awk -v copy="$copy" '$0 != copy' "$work/open" >"$work/rest" && mv "$work/rest" "$work/open"
    else
        name_copy "$2"
        held=0
        if is_packed "$2"; then cat "$2" >"$work/log" || return; fi
    fi
    if [ "$size" -gt "$held" ]; then
        # The time of the last change helps to date a schedule file.
        { touch -d "@${1%%:*}" "$work/log" && mv -f "$work/log" "$copy"; } || return
    fi
    # One that grew or was rotated meanwhile is read again next time.
    if [ "$(stat -L -c %Y:%s:%i "$2" 2>/dev/null)" = "$1" ]; then
        printf '%s %s\n' "$1" "$copy" >>"$work/copied"
    fi
}

# The stamp is not in the form that corehours takes for a file's time, because the copy may go on growing.
name_copy() {
    stamp=$(utc "$now" %Y%m%d-%H%M%S)
    name=$(printf %s "${1##*/}" | tr -c 'A-Za-z0-9._-' _)
    while [ -z "$copy" ] || [ -e "$copy" ]; do
        serial=$((serial + 1))
        copy=$(printf 'logs/%s/%s-%04d-%s' "$kind" "$stamp" "$serial" "$name")
    done
}
