"""Small synthetic price files in the vendors' shapes."""

import csv
import io

LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "operation": "RunInstances",
    "marketoption": "OnDemand",
    "locationType": "AWS Region",
    "regionCode": "eu-west-1",
    "clockSpeed": "Up to 3.5 GHz",
    "physicalProcessor": "Intel Xeon",
    "vcpu": "4",
    "memory": "8 GiB",
    "gpu": "NA",
    "instanceType": "c6i.xlarge",
}
# SKU, attributes and on-demand price. Only the first four are plain Linux instances.
PRODUCTS = [
    ("A", {}, "0.2"),
    ("B", {"instanceType": "c7g.xlarge", "physicalProcessor": "AWS Graviton3 Processor"}, "0.15"),
    ("C", {"instanceType": "c7a.metal-48xl", "vcpu": "192", "memory": "1,536 GiB"}, "10"),
    ("D", {"instanceType": "g5.xlarge", "gpu": "1"}, "1"),
    ("E", {"operatingSystem": "Windows"}, "9"),
    ("F", {"tenancy": "Dedicated"}, "9"),
    ("G", {"capacitystatus": "UnusedCapacityReservation"}, "9"),
    ("H", {"marketoption": "CapacityBlock"}, "9"),
    ("I", {"locationType": "AWS Outposts"}, "9"),
]
# For product A: length, class, option, fee and hourly rate.
RESERVED = [
    ("3yr", "standard", "Partial Upfront", "1314", "0.04"),
    ("3yr", "convertible", "Partial Upfront", "9", "9"),
]
PUBLISHED = "2026-03-04T10:00:00Z"
SIZES = "instance_type,vcpus,memory_gib\nStandard_D4s_v5,4,16\nStandard_F8s_v2,8,16\n"


def aws_offer():
    def term(prices, **attributes):
        dimensions = {unit: {"unit": unit, "pricePerUnit": {"USD": price}} for unit, price in prices.items()}
        return {"priceDimensions": dimensions, "termAttributes": attributes}

    reserved = {
        kind: term(
            {"Quantity": fee, "Hrs": rate},
            LeaseContractLength=length,
            OfferingClass=kind,
            PurchaseOption=option,
        )
        for length, kind, option, fee, rate in RESERVED
    }
    return {
        "offerCode": "AmazonEC2",
        "publicationDate": PUBLISHED,
        "products": {sku: {"attributes": LINUX | attributes} for sku, attributes, _ in PRODUCTS},
        "terms": {
            "OnDemand": {sku: {f"{sku}.1": term({"Hrs": price})} for sku, _, price in PRODUCTS},
            "Reserved": {"A": reserved},
        },
    }


def aws_offer_csv():
    titles = "Operating System,Tenancy,Pre Installed S/W,CapacityStatus,operation,MarketOption,Location Type,"
    titles += "Region Code,Clock Speed,Physical Processor,vCPU,Memory,GPU,Instance Type"
    terms = "SKU,TermType,Unit,PricePerUnit,LeaseContractLength,OfferingClass,PurchaseOption,"
    rows = [
        ["FormatVersion", "v1.0"],
        ["Disclaimer", "None"],
        ["Publication Date", PUBLISHED],
        ["Version", "1"],
    ]
    rows += [["OfferCode", "AmazonEC2"], (terms + titles).split(",")]
    rows += [
        [sku, "OnDemand", "Hrs", price, "", "", "", *(LINUX | own).values()] for sku, own, price in PRODUCTS
    ]
    for *term, fee, rate in RESERVED:
        rows += [
            ["A", "Reserved", *price, *term, *LINUX.values()] for price in (("Quantity", fee), ("Hrs", rate))
        ]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def aws_savings_plans():
    def rate(usage, operation, price):
        return {
            "discountedUsageType": usage,
            "discountedOperation": operation,
            "discountedRate": {"price": price},
        }

    others = [
        rate("EU-DedicatedUsage:c6i.xlarge", "RunInstances", "9"),
        rate("EU-BoxUsage:c6i.xlarge", "RunInstances:0002", "9"),
    ]
    plans = {"P": ("ComputeSavingsPlans", "1yr", "0.14"), "Q": ("EC2InstanceSavingsPlans", "3yr", "0.08")}
    return {
        "publicationDate": "2026-03-09T00:00:00Z",
        "regionCode": "eu-west-1",
        "products": [
            {
                "sku": sku,
                "productFamily": kind,
                "attributes": {"purchaseTerm": term, "purchaseOption": "No Upfront"},
            }
            for sku, (kind, term, _) in plans.items()
        ],
        "terms": {
            "savingsPlan": [
                {"sku": sku, "rates": [rate("EU-BoxUsage:c6i.xlarge", "RunInstances", price), *others]}
                for sku, (*_, price) in plans.items()
            ]
        },
    }


def azure_item(price, **changes):
    return {
        "armSkuName": "Standard_D4s_v5",
        "skuName": "D4s v5",
        "productName": "Virtual Machines Dsv5 Series",
        "armRegionName": "eastus",
        "retailPrice": price,
        "currencyCode": "USD",
        "unitOfMeasure": "1 Hour",
        "type": "Consumption",
        "effectiveStartDate": "2025-01-01T00:00:00Z",
    } | changes


def azure_pages(link):
    first = [
        azure_item(0.2, savingsPlan=[{"term": "3 Years", "retailPrice": 0.11}]),
        azure_item(0.03, skuName="D4s v5 Spot"),
        azure_item(9, skuName="D4s v5 Low Priority"),
        azure_item(9, productName="Virtual Machines Dsv5 Series Windows"),
        azure_item(9, type="DevTestConsumption"),
        azure_item(9, effectiveStartDate="2021-01-01T00:00:00Z"),
    ]
    second = [
        azure_item(1051.2, type="Reservation", reservationTerm="1 Year"),
        azure_item(0.4, armSkuName="Standard_F8s_v2"),
        azure_item(0.5, armSkuName="Standard_E8s_v5"),
    ]
    return {"Items": first, "NextPageLink": link}, {"Items": second, "NextPageLink": None}
