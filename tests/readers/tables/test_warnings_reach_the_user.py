from tests.support.sites import command, make_site, one_cluster

JOBS = """job_id,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time,account,gpus,gpu_model
1,4,8,1,2026-03-14T09:00:00,2026-03-14T10:00:00,2026-03-14T11:00:00,lab,,
2,0,8,1,2026-03-14T09:00:00,2026-03-14T10:00:00,2026-03-14T11:00:00,lab,0,
3,4,8,1,2026-03-14T09:00:00,2026-03-14T10:00:00,2026-03-14T11:00:00,lab,,a100
"""
FILES = {
    "jobs.csv": JOBS,
    "org.csv": "account,parent,Leaves on\nlab,science,2026-01-31\n",
    "adjust.csv": "action,account,amount,month,reason,Approved\n"
    "credit,lab,1,2026-03,x,no\ncredit,lab,€2,2026-03,y,\n",
    "prices.csv": "instance_type,vcpus,memory_gib,on_demand,Discount\na,16,64,1,20%\n",
}
SETTINGS = '[[rates]]\nfrom = 2026-01-01\ncore_hour = 1\n[scenarios.a]\nprices = "prices.csv"'


def test_commands_warn_of_unknown_columns_and_sizes(tmp_path):
    top = 'organisation = "org.csv"\nbilling.adjustments = "adjust.csv"\n'
    site = make_site(tmp_path, top + one_cluster("csv", "jobs.csv", more=SETTINGS))
    for name, text in FILES.items():
        (site / name).write_text(text)
    org, adjust, prices = (
        f"{file}, line 1: the column {column} is ignored"
        for file, column in (("org.csv", "Leaves on"), ("adjust.csv", "Approved"), ("prices.csv", "Discount"))
    )
    euros = "adjust.csv, line 3: amount is in €, but it must be in USD (left out)"
    sizes = ["the size of 2 runs is unknown", "GPUs are unknown for 1 run,"]
    # The second run has nothing to build.
    for name, warnings in (
        ("run", [org, adjust, prices, euros]),
        ("run", [org, adjust, prices, euros]),
        ("statement", [org, adjust, euros]),
        ("prices", [prices]),
        ("cost", [prices, *sizes]),
    ):
        outcome = command(name, "--site", site)
        assert outcome.code == 0 and [text for text in warnings if outcome.err.count(text) != 1] == [], name
