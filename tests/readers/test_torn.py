"""A record torn at every position, with the next joined on, in every format of lines. All are synthetic."""

import pytest

from corehours.readers.registry import readers
from tests.readers.lsf.test_lsb_acct import record as lsf_record
from tests.support import gridengine, pbs
from tests.support.files import DATA, shared
from tests.support.gridengine import T, account, as_json, job_log
from tests.support.job_csv import HEADER
from tests.support.tearing import check_tears, read_text, tears

pytestmark = pytest.mark.deep

ANN = account(category="-l h_rt=600,h_vmem=1G", maxvmem="1234567.000000")
BOB = account(T + 50, 300, job_number=8, owner="bob", project="bio", qname="long.q", slots=64)
UNIVA = ":NONE:NONE:668106752:638583808:dev1:/home:qsub x.sh:12838.830000:954601"
NUMBERS_FOR_NAMES = {"owner": 5001, "group": 600, "account": 4410, "project": 7, "job_name": 12}
IN_MILLISECONDS = {"submission_time": T * 1000, "start_time": T * 1000 + 50, "end_time": T * 1000 + 9050}
TORQUE = (
    "user=ann group=lab account=cost centre jobname=my sim queue=batch ctime={0} qtime={0} start={0} "
    "exec_host=n1/0-{1} Resource_List.nodes=1 end={2} Exit_status=0 resources_used.walltime=00:01:40"
)
PBS_END = pbs.line(100, "E", "7.head", pbs.ended(0, 100, more='account="cost centre"') + " run_count=1")
PBS_OTHER = pbs.line(200, "E", "8.head", pbs.ended(0, 200, cores=64).replace("ann", "bob"))
STAMP = "[Fri Jun  4 12:00:00 2010] regular :"


def lines(*texts):
    return tuple(f"{text}\n" for text in texts)


def report(line, time=T + 400):
    return f"{time}:acct:{line}"


def json_report(line):
    return as_json(line, time=(T + 400) * 10**6, type="acct")


def listed_jobs():
    first, second = (DATA / "pbs" / "qstat-f.txt").read_text().split("Job Id:")[1:3]
    return f"Job Id:{first}", f"Job Id:{second}"


SURE_OF_THE_SECOND = {
    "PBS E": ("pbs_accounting", PBS_END, PBS_OTHER),
    "PBS S, D": (
        "pbs_accounting",
        pbs.line(0, "S", text=pbs.started(0)),
        pbs.line(9, "D", "8", "requestor=bob"),
    ),
    "PBS K, E": ("pbs_accounting", pbs.line(0, "K", "R5.head", "requestor=root@head"), PBS_OTHER),
    "Torque": (
        "pbs_accounting",
        pbs.line(100, "E", "7.head", TORQUE.format(pbs.T, 3, pbs.T + 100)),
        pbs.line(200, "A", "8.head", "Job deleted as result of dependency"),
    ),
    "qstat": ("pbs_qstat", *listed_jobs()),
    "reporting": ("gridengine_reporting", *lines(report(ANN), report(BOB))),
    "reporting acct, job_log": ("gridengine_reporting", *lines(report(ANN), job_log(T + 5, "sent", 8))),
    "reporting job_log, acct": ("gridengine_reporting", *lines(job_log(T + 5, "sent"), report(BOB))),
    "reporting job_log, new_ar": (
        "gridengine_reporting",
        *lines(job_log(T + 5, "sent"), f"{T + 6}:new_ar:{T + 6}:3:bob"),
    ),
    "reporting in milliseconds": (
        "gridengine_reporting",
        *lines(*(report(account(job_number=n, **IN_MILLISECONDS) + UNIVA, T * 1000 + 9999) for n in (7, 8))),
    ),
    "accounting.jsonl": ("gridengine_accounting_json", *lines(as_json(ANN), as_json(BOB))),
    "reporting.jsonl": ("gridengine_reporting_json", *lines(json_report(ANN), json_report(BOB))),
    "lsb.acct": (
        "lsf_acct",
        lsf_record(command='echo ""a b""', allocated="aabb"),
        lsf_record(8, hosts="cde", request="rusage[mem=10]").replace("ann", "bob"),
    ),
    "lsb.acct, scripts of several lines": (
        "lsf_acct",
        lsf_record(command="cd /w\n./sim"),
        lsf_record(8, command="cd /v\n./big"),
    ),
    "Accelerator": (
        "accelerator_export",
        *lines(
            f" 1182 {T} {T + 1} {T + 90} {{CORES/4 RAM/2000}} 0 512 600 1.7e+06 12 ",
            f" 1183 {T} {T + 2} {T + 50} linux64 1 10 20 52 0 ",
        ),
    ),
    "Cleo RUN": (
        "cleo_short_log",
        *lines(f"{STAMP}RUN 17; ann; 32; ./sim -n 2", f"{STAMP}RUN 18; bob; 8; ./big"),
    ),
    "Cleo RUN_NODES": (
        "cleo_short_log",
        *lines(f"{STAMP}RUN_NODES 17; ann; 2; 1; n1:1,n2:1; n3:2", f"{STAMP}END_TASK 18; bob; 0; 0; ::"),
    ),
    "Cleo END_TASK": (
        "cleo_short_log",
        *lines(f"{STAMP}END_TASK 17; ann; 127; 15; 01:00:00", f"{STAMP}ADDED 18; regular;0; bob; 8; ./big"),
    ),
}
COLUMNS = f"{HEADER},user,account,run_time,resource_request,queue\n"
TIMES = "2026-03-14T09:00:00,2026-03-14T10:00:00,2026-03-14T11:30:00"
SWF = "{} 100 10 3600 {} -1 -1 4 7200 -1 1 12 3 -1 2 -1 -1 -1"
# These begin with a name or a number of any length, and so cannot show where the second record starts.
WITH_NO_MARK = {
    "accounting": ("gridengine_accounting", ":", "", *lines(ANN, BOB)),
    "accounting with colons": (
        "gridengine_accounting",
        ":",
        "",
        *lines(account(category="-l cpu=1:0:0"), BOB),
    ),
    "accounting of Univa": ("gridengine_accounting", ":", "", *lines(ANN + UNIVA, BOB + UNIVA)),
    "accounting of Sun 6.0": ("gridengine_accounting", ":", "", *lines(ANN[:-4], BOB[:-4])),
    "accounting with numbers for names": (
        *("gridengine_accounting", ":", ""),
        *lines(account(**NUMBERS_FOR_NAMES), account(job_number=8, slots=64, **NUMBERS_FOR_NAMES)),
    ),
    "Accelerator without its blanks": (
        *("accelerator_export", " ", ""),
        *(f"{line.strip()}\n" for line in SURE_OF_THE_SECOND["Accelerator"][1:]),
    ),
    "SWF": ("swf", " ", "; UnixStartTime: 1000000000\n", *lines(SWF.format(17, 4), SWF.format(18, 64))),
    "SWF with a further column": (
        *("swf", " ", "".join(lines(*(SWF.format(n, 1) + " 9" for n in (1, 2))))),
        *lines(SWF.format(17, 4) + " 9", SWF.format(18, 64) + " 9"),
    ),
    "CSV": (
        *("job_csv", ",", COLUMNS),
        *lines(f'17,4,7.5,1,{TIMES},ann,chip,1:30:00,"a, b",short', f"18,64,8,2,{TIMES},bob,bio,5400,c,long"),
    ),
    "CSV with empty last cells": (
        *("job_csv", ",", f"{HEADER}{',' * 12}\n"),
        *lines(f"17,4,7.5,1,{TIMES}{',' * 12}", f"18,64,8,2,{TIMES}{',' * 12}"),
    ),
    "CSV that leaves out empty last cells": (
        *("job_csv", ",", f"{HEADER},user{',' * 9}\n" + f"1,1,1,1,{TIMES}\n" * 250),
        *lines(f"17,4,7.5,1,{TIMES},ann", f"18,64,8,2,{TIMES}"),
    ),
    "CSV in quotes, with epochs": (
        *("job_csv", ",", f"{HEADER},user\n"),
        *(f'"{n}","{n}","8","1","{T}","{T + 9}","{T + n * 9}","u{n}"\n' for n in (17, 18)),
    ),
}


@pytest.mark.parametrize("name", SURE_OF_THE_SECOND)
def test_the_second_record_is_kept_and_the_first_is_whole_or_rejected(name):
    reader, first, second = SURE_OF_THE_SECOND[name]
    found = check_tears(readers()[reader], first, second)
    assert [tear.written for tear in found if not tear.keeps_second] == []
    halves = [tear for tear in found if tear.written.strip() and len(tear.written) < len(first) / 2]
    assert [tear.written for tear in halves if not tear.is_rejected] == []


@pytest.mark.parametrize("name", WITH_NO_MARK)
def test_a_tear_after_the_first_field_is_rejected(name):
    reader, delimiter, above, first, second = WITH_NO_MARK[name]
    found = [tear for tear in tears(readers()[reader], first, second, above) if delimiter in tear.written]
    assert [(tear.written, tear.invented) for tear in found if tear.invented or not tear.is_rejected] == []


@pytest.mark.parametrize("version", ["5.1", "7.06", "9.11", "9.13", "10"])
def test_real_records_of_lsf(version):
    first = shared(f"public/lsf/versions/lsb.acct.{version}").read_text().splitlines(keepends=True)[0]
    assert all(tear.keeps_second for tear in check_tears(readers()["lsf_acct"], first, lsf_record()))


@pytest.mark.parametrize(
    "name", ["PBS E", "reporting", "accounting.jsonl", "lsb.acct", "Accelerator", "Cleo RUN"]
)
def test_a_record_that_lacks_only_its_line_end_is_kept_too(name):
    reader, first, second = SURE_OF_THE_SECOND[name]
    batch = read_text(readers()[reader], first[:-1] + second)
    assert (batch.kept, batch.rejected) == (2, [])


def test_a_skipped_record_does_not_hide_the_next():
    for reader, first, second in (
        ("gridengine_reporting", f"{T}:host:n1:{T}:X:cpu=3.0", report(BOB)),
        (
            "gridengine_reporting_json",
            f'{{"time":{T}000000,"type":"new_job","job_number":7,',
            json_report(BOB),
        ),
        ("pbs_accounting", pbs.line(0, "L", "license", "floating license hour:0")[:-1], PBS_OTHER[:-1]),
    ):
        batch = read_text(readers()[reader], f"{first}{second}\n")
        assert batch.tables["job_records"]["user_name"].to_pylist() == ["bob"]
        assert [rejection.text for rejection in batch.rejected] == [first]


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        ("pbs_accounting", pbs.line(9, "E", text=pbs.ended(0, 9, more=f'account="{PBS_OTHER[:40]}"'))),
        ("pbs_accounting", PBS_END.replace(";E;", ".123456;E;").replace("cost centre", "a;b;c")),
        ("pbs_qstat", listed_jobs()[0].replace("comment = ", "comment = after Job Id: 5\n\t")),
        ("lsf_acct", lsf_record(command=lsf_record().strip().replace('"', '""'))),
        ("gridengine_reporting", job_log(T, "sent").replace(":sim:", ":acct:") + "\n"),
        ("gridengine_reporting", job_log(T, "sent").replace(":sim:", ":host:") + "\n"),
        (
            "gridengine_reporting",
            report(account(1_761_767_225_000, submission_time=0), 1_761_767_225_600) + "\n",
        ),
        ("gridengine_accounting", account(category="-l cpu=1:0:0", **NUMBERS_FOR_NAMES) + "\n"),
        ("gridengine_accounting_json", gridengine.as_json(ANN, submit_cmd_line=as_json(BOB)) + "\n"),
        ("cleo_short_log", f"{STAMP}RUN 17; ann; 32; grep {STAMP}x log\n"),
        ("swf", SWF.format(17, 4) + " ; was 2 jobs\n"),
        (
            "job_csv",
            f"job_id,num_cores,max_mem_gb,num_hosts,gpus,{HEADER.split(',', 4)[4]}\n1,2,3,1,1,{TIMES},\n",
        ),
    ],
)
def test_a_record_that_only_resembles_two_is_kept(reader, text):
    batch = read_text(readers()[reader], text)
    assert (batch.kept, batch.rejected) == (1, [])
