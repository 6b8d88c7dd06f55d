"""Dagster's web server and daemon, asked through their GraphQL interface."""

import json
from pathlib import Path

import requests


def graphql(address, text):
    reply = requests.post(f"{address}/graphql", json={"query": text}, timeout=120).json()
    assert "errors" not in reply, reply
    return reply["data"]


def runs(address):
    found = graphql(address, "{runsOrError {... on Runs {results {id jobName status tags {key value}}}}}")
    return [
        {
            "id": run["id"],
            "job": run["jobName"],
            "status": run["status"],
            **{t["key"]: t["value"] for t in run["tags"]},
        }
        for run in found["runsOrError"]["results"]
    ]


def launch_job(address, location, job):
    names = f'repositoryLocationName: "{location}", repositoryName: "__repository__", jobName: "{job}"'
    fields = "... on LaunchRunSuccess {run {id}}"
    text = f"mutation {{launchRun(executionParams: {{selector: {{{names}}}}}) {{{fields}}}}}"
    return graphql(address, text)["launchRun"]["run"]["id"]


def months_recorded_by(address, run_id, *key):
    fields = "... on Asset {assetMaterializations {runId partition}}"
    found = graphql(address, f"{{assetOrError(assetKey: {{path: {json.dumps(key)}}}) {{{fields}}}}}")
    return {
        event["partition"]
        for event in found["assetOrError"]["assetMaterializations"]
        if event["runId"] == run_id
    }


def processes_with(variable):
    """The ids of those whose environment has this NAME=VALUE."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if variable.encode() in environment.read_bytes().split(b"\0"):
                found.append(environment.parent.name)
        except OSError:
            continue
    return found
