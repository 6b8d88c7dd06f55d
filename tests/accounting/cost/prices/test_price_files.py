import gzip
import json
from pathlib import Path

import pytest
from pytest import approx

from corehours.accounting.cost.prices.table import BUILT_IN, load_prices
from tests.support import vendors
from tests.support.costs import PRICES
from tests.support.sites import command

HEADER = "instance_type,vcpus,memory_gib,on_demand\n"


def imported(folder, *contents, options=()):
    paths = [folder / f"input{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        text = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return command("prices", "import", *paths, "--out", folder / "out.csv", *options)


def types(folder):
    return {row.instance_type: row for row in load_prices(folder / "out.csv").types}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("instance_type,vcpus,on_demand\na,1,1\n", "line 1: the header lacks the required column memory_gib"),
        ("# date: 2026-01-01\nname,vcpus\n", "line 2: no header was found; it must name instance_type"),
        (HEADER + "a,1,1,1\nb,1,1,-0.5\n", "line 3: on_demand is negative"),
        (HEADER + "a,1,1,1\n\na,2,2,2\n", "line 4: a is repeated; it is also on line 2"),
        (HEADER + "a,1,1,cheap\n", "line 2: on_demand is 'cheap'"),
        (HEADER + 'a,1,"1,024",1\n', "line 2: memory_gib is '1,024'"),
        (HEADER + "a,1,1,0,5\n", "line 2: the row has 5 cells"),
        (HEADER.replace(",", ";") + "a;1.5;1.024;0,5\n", "line 2: memory_gib is '1.024', which can be read"),
        (HEADER + "a,,1,1\n", "line 2: vcpus is empty"),
        ("physical_cores," + HEADER + "8,a,4,1,1\n", "line 2: physical_cores is 8, more than vcpus"),
        (HEADER, "line 1: there is no instance type"),
        ("# date: spring\n" + PRICES, "line 1: the date is 'spring'"),
        ("", "line 1: the file is empty"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, text, message):
    outcome = imported(tmp_path, text)
    assert outcome.code == 1 and f"input0, {message}" in outcome.err
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_as_a_german_excel_saves_it(tmp_path, encoding):
    text = "# currency: EUR;;;\r\nPreise für HPC;;;\r\nInstance Type;vCPUs;Memory (GiB);On-Demand\r\n"
    text += "x.1;4;7,5;0,25 €\r\n;;;\r\nTotal;4;7,5;0,25\r\n"
    imported(tmp_path, text.encode(encoding), options=["--date", "2026-02-03"])
    assert load_prices(tmp_path / "out.csv").describe() == "input0 (EUR, dated 2026-02-03)"
    [row] = command("prices", "show", tmp_path / "out.csv", "--format", "json").json
    assert (row["family"], row["physical_cores"], row["memory_gib"], row["on_demand"]) == ("x", 2, 7.5, 0.25)


@pytest.mark.parametrize(
    "offer", [vendors.aws_offer(), gzip.compress(vendors.aws_offer_csv().encode())], ids=["json", "csv"]
)
def test_aws(tmp_path, offer):
    assert imported(tmp_path, vendors.aws_savings_plans(), offer).code == 0
    found = types(tmp_path)
    shapes = {
        n: (r.physical_cores, r.memory_gib, r.gpus, r.architecture, r.hypervisor, r.on_demand)
        for n, r in found.items()
    }
    assert shapes == {
        "c6i.xlarge": (2, 8, 0, "x86_64", "nitro", 0.2),
        "c7g.xlarge": (4, 8, 0, "arm64", "nitro", 0.15),
        "c7a.metal-48xl": (192, 1536, 0, "x86_64", "", 10),
        "g5.xlarge": (2, 8, 1, "x86_64", "nitro", 1),
    }
    plans = {
        "reserved_3yr_partial_upfront": 0.09,
        "compute_sp_1yr_no_upfront": 0.14,
        "ec2_sp_3yr_no_upfront": 0.08,
    }
    assert found["c6i.xlarge"].plans == approx(plans)
    assert load_prices(tmp_path / "out.csv").describe().endswith("for eu-west-1 (USD, dated 2026-03-04)")


def test_azure_needs_sizes(tmp_path):
    pages = vendors.azure_pages("more")
    assert "give --sizes" in imported(tmp_path, *pages).err
    (tmp_path / "sizes.csv").write_text(vendors.SIZES)
    sizes = ["--sizes", tmp_path / "sizes.csv"]
    assert "last page" in imported(tmp_path, pages[0], options=sizes).err
    assert "no size, such as Standard_E8s_v5" in imported(tmp_path, *pages, options=sizes).err
    row = types(tmp_path)["Standard_D4s_v5"]
    assert (row.family, row.memory_gib, row.on_demand, row.spot) == ("Ds_v5", 16, 0.2, 0.03)
    assert (row.plans["reserved_1yr_all_upfront"], row.plans["compute_sp_3yr_all_upfront"]) == approx(
        (0.12, 0.11)
    )


@pytest.mark.parametrize(
    "cores", [{"DefaultVCpus": 4, "DefaultCores": 2}, {"CoreCount": 2.0, "ThreadsPerCore": 2}]
)
def test_the_simulators_file(tmp_path, cores):
    pricing = {
        "OnDemand": 0.2,
        "spot": {"eu-west-1a": 0.05, "min": 0.05, "max": 0.07},
        "Reserved": {"RI 3yr standard All Upfront": 0.08, "RI 3yr convertible All Upfront": 9},
        "ComputeSavingsPlan": {"Compute SP 1yr No Upfront": 0.15},
    }
    unpriced = {**cores, "MemoryInMiB": 8192, "Hypervisor": "nitro", "EfaSupported": True}
    listed = {"c5.xlarge": unpriced | {"pricing": pricing}, "c9.xlarge": unpriced}
    content = {"eu-west-1": {"instance_types": listed, "instance_families": {}}, "us-east-1": listed}
    assert "choose with --region: eu-west-1, us-east-1" in imported(tmp_path, content).err
    assert "no prices for mars-1" in imported(tmp_path, content, options=["--region", "mars-1"]).err
    for region in content:
        imported(tmp_path, content, options=["--region", region])
        [row] = types(tmp_path).values()
        assert (row.vcpus, row.physical_cores, row.memory_gib, row.spot, row.fast_network) == (
            4,
            2,
            8,
            0.07,
            True,
        )
        assert row.plans == {"reserved_3yr_all_upfront": 0.08, "compute_sp_1yr_no_upfront": 0.15}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(vendors.aws_offer())[:-40], "cut short"),
        (vendors.aws_offer_csv()[:-40], "line 19"),
        (vendors.aws_offer_csv().replace('"0.15"', '"-0.15"'), "line 8: a price of c7g.xlarge is negative"),
        (vendors.aws_savings_plans(), "no on-demand price"),
        ({"products": {"A": 3}}, "not in the vendor's format"),
        ({"hello": 1}, "this JSON is not a known price file"),
    ],
    ids=range(6),
)
def test_a_damaged_vendor_file_is_refused(tmp_path, content, message):
    outcome = imported(tmp_path, content)
    assert outcome.code == 1 and "input0" in outcome.err and message in outcome.err


def test_list_names_each_scenarios_table_and_warns_of_old_prices(tmp_path):
    (tmp_path / "old.csv").write_text("# date: 2020-01-01\n" + PRICES)
    (tmp_path / "corehours.toml").write_text('[scenarios.a]\nprices = "old.csv"\n[scenarios.b]\n')
    for words in (["prices"], ["prices", "list"]):
        outcome = command(*words, "--site", tmp_path, "--format", "json")
        assert [(row["file"], row["date"]) for row in outcome.json] == [
            ("old.csv", "2020-01-01"),
            ("(built in)", "2026-07-05"),
        ]
        assert "2020-01-01 are over a year old" in outcome.err


def test_columns_that_look_mistaken_draw_warnings(tmp_path):
    text = "notes,cores,gpu,spot_price,reserved_1yr_all_upfront," + HEADER + "x,4,1,0.2,5000,a,4,8,1\n"
    warnings = imported(tmp_path, text).err
    for column, meant in (("cores", "physical_cores"), ("gpu", "gpus"), ("spot_price", "spot")):
        assert f"the column {column} is ignored; did you mean {meant}?" in warnings
    assert "reserved_1yr_all_upfront is higher than on_demand" in warnings
    assert "the column notes is ignored" in warnings


def test_json_in_place_of_a_table_points_to_import(tmp_path):
    (tmp_path / "index.json").write_text("{}")
    assert "`corehours prices import` makes one" in command("prices", "show", tmp_path / "index.json").err


@pytest.mark.parametrize("opening", ["[", '{"a":'])
@pytest.mark.parametrize("start", ['{"Items": [', '{"products": {"A": '])
def test_deeply_nested_json_is_refused_with_its_line(tmp_path, start, opening):
    outcome = imported(tmp_path, f"\n{start}\n{opening * 3000}")
    assert outcome.code == 1 and "input0, line 3: the JSON is nested more than 64 deep" in outcome.err


@pytest.mark.parametrize("padding", range(3))
def test_brackets_in_a_json_string_are_no_nesting_wherever_a_block_ends(tmp_path, padding):
    notes = ["\\", "x" * padding + '"[' * 400_000, "[" * 100]
    assert imported(tmp_path, vendors.aws_offer() | {"notes": notes}).code == 0


@pytest.mark.parametrize(
    ("text", "currency"),
    [
        (HEADER + "a,1,1,€0.62\nb,1,1,2", "EUR"),
        (HEADER + "a,1,1,£0.62", "GBP"),
        (HEADER + "a,1,1,$0.62", "USD"),
        (HEADER + "a,1,1,$0.62\nb,1,1,2 CAD", "CAD"),
        ("# currency: AUD\n" + HEADER + "a,1,1,$0.62", "AUD"),
        ("Currency,CHF,,\n" + HEADER + "a,1,1,0.62", "CHF"),
        (HEADER.replace("on_demand", "On demand (EUR/h)") + "a,1,1,0.62", "EUR"),
        ("currency," + HEADER + "JPY,a,1,1,0.62", "JPY"),
    ],
)
def test_the_signs_say_what_a_table_is_in(tmp_path, text, currency):
    assert imported(tmp_path, text).code == 0
    table = load_prices(tmp_path / "out.csv")
    assert (table.currency, table.types[0].on_demand) == (currency, 0.62)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "# currency: USD\n" + HEADER + "a,1,1,€1",
            "line 3: a price is in €, but the line `# currency:` says",
        ),
        (HEADER + "a,1,1,$1\nb,1,1,€1", "line 3: a price is in €, but another is in $"),
        (HEADER + "a,1,1,¥100", "line 2: the prices may be in CNY or JPY"),
    ],
)
def test_signs_that_disagree_or_leave_it_open_refuse_the_table(tmp_path, text, message):
    outcome = imported(tmp_path, text)
    assert outcome.code == 1 and message in outcome.err


def test_a_title_that_names_another_currency_draws_a_warning(tmp_path):
    assert "has EUR, but the prices count as USD" in imported(tmp_path, f"Prices in EUR\n{HEADER}a,1,1,1").err


def from_azure(folder, *items, options=()):
    (folder / "sizes.csv").write_text(vendors.SIZES)
    page = {"Items": [vendors.azure_item(price, **changes) for price, changes in items]}
    return imported(folder, page, options=["--sizes", folder / "sizes.csv", *options])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("ending", ["Srs Win", "Series WINDOWS", "Win Srs", "Series Windows VM"])
def test_azures_windows_products_are_passed_over(tmp_path, ending, order):
    windows = {"productName": f"Virtual Machines Dsv5 {ending}", "effectiveStartDate": "2025-06-01T00:00:00Z"}
    from_azure(tmp_path, *[(0.2, {}), (0.4, windows)][::order])
    assert types(tmp_path)["Standard_D4s_v5"].on_demand == 0.2


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_azure_products_that_cannot_be_told_apart_the_cheaper_is_taken(tmp_path, order):
    outcome = from_azure(tmp_path, *[(0.2, {}), (0.4, {"productName": "Virtual Machines Dsv5 W"})][::order])
    assert types(tmp_path)["Standard_D4s_v5"].on_demand == 0.2 and "the cheaper is taken" in outcome.err


@pytest.mark.parametrize(
    ("day", "price"),
    [("2026-05-31", 0.2), ("2026-06-01", 0.1), ("2026-07-01", 0.2), ("2999-01-01", 0.3), (None, 0.2)],
)
def test_azures_price_is_the_one_in_force_on_the_tables_day(tmp_path, day, price):
    june = {"effectiveStartDate": "2026-06-01T00:00:00Z", "effectiveEndDate": "2026-06-30T23:59:00Z"}
    items = [(0.3, {"effectiveStartDate": "2999-01-01T00:00:00Z"}), (0.2, {})]
    from_azure(tmp_path, *items, *([(0.1, june)] if day else []), options=["--date", day] if day else [])
    assert types(tmp_path)["Standard_D4s_v5"].on_demand == price


def test_an_azure_size_that_is_not_sold_yet_is_left_out(tmp_path):
    later = (0.3, {"armSkuName": "Standard_F8s_v2", "effectiveStartDate": "2999-01-01T00:00:00Z"})
    assert "all its prices take effect after" in from_azure(tmp_path, later).err
    assert "such as Standard_F8s_v2; these are left out" in from_azure(tmp_path, (0.2, {}), later).err
    assert list(types(tmp_path)) == ["Standard_D4s_v5"]


def test_an_unknown_column_among_the_sizes_draws_a_warning(tmp_path):
    (tmp_path / "sizes.csv").write_text("instance_type,vcpus,memory_gib,accelerators\nc6i.xlarge,4,8,1\n")
    outcome = imported(tmp_path, vendors.aws_offer(), options=["--sizes", tmp_path / "sizes.csv"])
    assert "sizes.csv, line 1: the column accelerators is ignored" in outcome.err


@pytest.mark.parametrize("options", [[], ["--region", "eu-west-1"]])
def test_a_local_zones_rate_does_not_replace_the_regions(tmp_path, options):
    plans = vendors.aws_savings_plans()
    rates = plans["terms"]["savingsPlan"][0]["rates"]
    zone = {"discountedUsageType": "WAW1-BoxUsage:c6i.xlarge", "discountedRegionCode": "eu-west-1-waw-1"}
    rates.append(rates[0] | zone | {"discountedRate": {"price": "0.19"}})
    rates[0]["discountedRegionCode"] = "eu-west-1"
    assert imported(tmp_path, vendors.aws_offer(), plans, options=options).code == 0
    assert types(tmp_path)["c6i.xlarge"].plans["compute_sp_1yr_no_upfront"] == 0.14


def test_the_manual_gives_the_length_of_the_built_in_list():
    manual = (Path(__file__).parents[4] / "docs" / "prices.md").read_text()
    assert f"built-in list has {len(load_prices(BUILT_IN).types)} " in manual
