"""Synthetic records of lsb.acct."""

from tests.support.pbs import T


def listed(names):
    return " ".join([str(len(names)), *(f'"{name}"' for name in names)])


def record(job=7, submit=0, start=10, finish=110, hosts=("a",), asked=(), allocated=None, **given):
    """A record of version 10.1."""
    f = {"name": "sim", "command": "./sim", "status": 64, "exit": 0, "reason": 0, "index": 0, "request": ""}
    f |= {"run": finish - (start or finish), "usage": "0", "ranges": "0", "ineligible": -1, "rsv": ""} | given

    return (
        f'"JOB_FINISH" "10.1" {T + finish} {job} 500 0 1 '
        f'{T + submit} 0 0 {T + start if start else 0} "ann" "q" '
        f'"" "" "" "login" "/w" "" "" "" "f" {listed(asked)} {listed(hosts)} {f["status"]} 1.0 "{f["name"]}" '
        f'"{f["command"]}" {"-1 " * 19}"" "chip" {f["exit"]} '
        f'1 "" "" {f["index"]} -1 0 "" "" "{f["rsv"]}" "gold" '
        f'0 "" {f["reason"]} "" -1 "/lab/ann" "" "" "" -1 "" "" 0 "" {f.get("resized", 0)} "" "" '
        f'1 1032 "0" {f["usage"]} 600 0 0 '
        f'"{f["request"]}" "" -1 "" -1 0 "" 0 0 "" {f["run"]} "/w" 0 "" '
        f"{f.get('energy', 0.0)} 0.0 0.0 0.0 0.0 "
        f"{listed(hosts if allocated is None else allocated)} {f['ineligible']} {f['ranges']} 0 0\n"
    )


def resize(until, hosts, change, since=10, job=7, start=10, index=0, allocated=None):
    """`hosts` were held until the change."""
    lists = [hosts, change, *([] if allocated is None else [allocated, change])]
    return (
        f'"JOB_RESIZE" "10.1" {T + until} {job} {index} {T + start} 500 "ann" 0 {T + since} {T + until} '
        f"{' '.join(map(listed, lists))}\n"
    )


def reservation(logged, window, duration, slots, name="ann#0", options=1, user="ann"):
    """`window` is a text, or a period in seconds after T."""
    window = window if isinstance(window, str) else f"{T + window[0]}-{T + window[1]}"
    hosts = " ".join(f'"{host}" {count}' for host, count in slots.items())
    return (
        f'"EVENT_ADRSV_FINISH" "10.1" {T + logged} {T - 3600} {options} 501 "{name}" "{user}" '
        f'"{window}" "bea" {duration} {len(slots)} {hosts}\n'
    )
