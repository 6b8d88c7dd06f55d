# shellcheck shell=sh
# Turns new namespaces into a head node. Every server ends with the first process, which is the caller.
set -eu
[ $$ -eq 1 ] || { echo "run this through make test-schedulers" >&2 && exit 2; }
scratch=$1

mount -t tmpfs -o mode=755 none /run
hostname head1
ip link set lo up
# With loopback's first address alone, name lookup fails.
ip address add 127.0.0.2/8 dev lo

replace() {
    cat >"/run/$1"
    mount --bind "/run/$1" "/etc/$1"
}
echo '127.0.0.1 head1 localhost' | replace hosts
{ cat /etc/passwd && printf '%s:x:%s:5000::/run:/bin/sh\n' ann 5001 bob 5002; } | replace passwd
{ cat /etc/group && echo science:x:5000:; } | replace group
cd /run

as() {
    user=$1
    shift
    setpriv --reuid "$user" --regid science --clear-groups env USER="$user" LOGNAME="$user" HOME=/run "$@"
}

await() {
    tries=0
    until "$@" >/run/awaited 2>&1; do
        tries=$((tries + 1))
        if [ "$tries" -ge 90 ]; then
            echo "gave up waiting for: $*" >&2
            tail -n 20 /run/awaited /run/*.log >&2
            exit 1
        fi
        sleep 1
    done
}

# With cron's environment. What each night leaves is kept apart, for the tests to read in turn.
night() {
    code=0
    env -i PATH=/usr/bin:/bin dash "$scratch/collector" >"$scratch/$1.out" 2>&1 || code=$?
    echo "$code" >"$scratch/$1.status"
    cp -a "$scratch/pushed" "$scratch/$1"
}
