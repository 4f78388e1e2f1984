"""The metrics, the alert rules and the dashboard, against a real Prometheus that scrapes the real proxy."""

import itertools
import json
import math
import re
import uuid
from pathlib import Path

import aiohttp
import pytest
import yaml

from tests.charts.tools import EVERYTHING, GATEWAY, ToolError, daemon, only, read_yaml, render, run
from tests.support.engines import RefusalError, open_stream
from tests.support.proxy import eventually, proxied_engine
from tests.support.scenes import hold

pytestmark = pytest.mark.kubernetes

PROMETHEUS = "127.0.0.1:9090"
ALERT_TESTS = Path(__file__).with_name("alerts_test.yaml")
RULES = read_yaml(GATEWAY / "files/alerts.yaml")["groups"][0]["rules"]
DASHBOARD = json.loads((GATEWAY / "files/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
VARIABLES = {
    "$namespace": "llm",
    "$job": "seekgate",
    "$model": "deepseek",
    "$client": "team-a",
    "$__rate_interval": "1m",
}

CHAT = "/v1/chat/completions"
KEY = {"Authorization": "Bearer made-up"}
CALL = '<｜DSML｜invoke name="read">\n</｜DSML｜invoke>'
SCRIPTS = {
    "talk": "Let me think.</think>Here is an answer.",
    "call": f"I need the file.</think>\n\n<｜DSML｜tool_calls>\n{CALL}\n</｜DSML｜tool_calls>",
    "slip": f"I need the file.</think>\n\n{CALL}",
}


async def refuse(_):
    raise RefusalError("The queue is full.", 503)


async def one_round_of_traffic(proxy, engine):
    """Something for every panel: answers, calls, rewrites, cache hits and breaks, and each party's errors."""
    instructions = {"role": "system", "content": "Be brief. " * 200}
    opening = [instructions, instructions, {"role": "user", "content": f"Do job {uuid.uuid4()}."}]
    tool = {"name": "read", "parameters": {"type": "object", "properties": {}, "additionalProperties": False}}
    usual = {"model": "deepseek", "messages": opening, "tools": [{"type": "function", "function": tool}]}

    async def ask(expected_status, **fields):
        status, reply = await proxy.post(CHAT, usual | fields, KEY)
        assert status == expected_status, reply
        return reply

    engine.fault, engine.cached_tokens, engine.pause = None, 256, 0.001
    for engine.script in SCRIPTS.values():
        reply = await ask(200)
    (call,) = reply["choices"][0]["message"]["tool_calls"]
    for call_id, changes in (call["id"], {"reasoning_effort": "max"}), ("from-elsewhere", {}):
        turn_without_reasoning = {"role": "assistant", "tool_calls": [call | {"id": call_id}]}
        result = {"role": "tool", "tool_call_id": call_id, "content": "Done."}
        await ask(200, messages=[*opening, turn_without_reasoning, result], **changes)
    await ask(400, reasoning_effort="mistyped")

    engine.script = '<｜DSML｜parameter name="unknown" string="true">a</｜DSML｜parameter>\n</｜DSML｜invoke>'
    strict = [{"type": "function", "function": tool | {"strict": True}}]
    engine.constrains = False
    await ask(502, tools=strict, tool_choice="required", reasoning_effort="none")

    hold(engine, after="Some words")
    async with proxy.http.post(CHAT, json=usual | {"stream": True}, headers=KEY) as abandoned:
        await abandoned.content.readuntil(b"words")
        abandoned.close()
    engine.fault = open_stream
    await ask(502)
    engine.fault = refuse
    await ask(503)


async def prometheus_api(route, **params):
    async with aiohttp.request("GET", f"http://{PROMETHEUS}/api/v1/{route}", params=params) as response:
        body = await response.json()
    assert body["status"] == "success", body
    return body["data"]


def fill_in(expression):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], expression)


async def values(expression):
    """The finite values of a query, by their labels."""
    series = (await prometheus_api("query", query=fill_in(expression)))["result"]
    return [(one["metric"], float(one["value"][1])) for one in series if math.isfinite(float(one["value"][1]))]


@pytest.fixture(scope="module")
async def scraped_proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    async with proxied_engine("v4-0731", config={"clients": [{"name": "team-a", "keys": ["made-up"]}]}) as (
        proxy,
        engine,
    ):
        await one_round_of_traffic(proxy, engine)
        target = {"targets": [proxy.url.removeprefix("http://")], "labels": {"namespace": "llm"}}
        job = {"job_name": "seekgate", "scrape_interval": "1s", "static_configs": [target]}
        (folder / "config.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))

        async def scraped_under_load():
            await one_round_of_traffic(proxy, engine)
            try:
                return await values("changes(gen_ai_client_inference_usage_output_tokens_total[1m]) >= 3")
            except aiohttp.ClientError:
                return False

        flags = (f"--config.file={folder}/config.yaml", f"--storage.tsdb.path={folder}/data")
        with daemon("prometheus", *flags, f"--web.listen-address={PROMETHEUS}"):
            await eventually(scraped_under_load)
            yield proxy


async def test_promtool_accepts_the_metrics(scraped_proxy):
    text = (await scraped_proxy.metrics()).text
    assert run("promtool", "check", "metrics", stdin=text) == ""
    with pytest.raises(ToolError, match="_total"):
        run("promtool", "check", "metrics", stdin=text + "# HELP planted A fault.\n# TYPE planted counter\nplanted 1\n")


def test_the_alert_rules_pass_their_unit_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", ALERT_TESTS)
    cases = [case for test in read_yaml(ALERT_TESTS)["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == {rule["alert"] for rule in RULES}


def test_promtool_accepts_the_rules_that_the_chart_renders(tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(only(render(GATEWAY, EVERYTHING), "PrometheusRule")["spec"]))
    assert f"{len(RULES)} rules found" in run("promtool", "check", "rules", tmp_path / "rules.yaml")


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
async def test_an_alert_reads_series_that_the_proxy_exports(scraped_proxy, rule):
    selectors = re.findall(r"\w+\{[^}]*\}", rule["expr"])
    assert selectors
    for selector in selectors:
        assert await values(selector), selector


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
async def test_every_dashboard_query_returns_data(scraped_proxy, panel):
    assert panel["targets"]
    for target in panel["targets"]:
        series = await values(target["expr"])
        # Nothing need be in flight at the instant of a scrape.
        assert any(value > 0 or "in_flight" in target["expr"] for _, value in series), target["expr"]
        for label in re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]):
            assert all(label in labels for labels, _ in series)


async def test_the_dashboard_shows_recovered_calls(scraped_proxy):
    (panel,) = [panel for panel in PANELS if panel["title"] == "Tool calls"]
    series = await values(panel["targets"][0]["expr"])
    assert {labels["outcome"] for labels, rate in series if rate > 0} >= {"clean", "recovered"}


async def test_the_dashboards_variables_find_their_choices(scraped_proxy):
    queries = {v["name"]: v["query"] for v in DASHBOARD["templating"]["list"] if v["type"] == "query"}
    assert len(queries) == 4
    for name, query in queries.items():
        selector, label = fill_in(query).removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
        assert await prometheus_api(f"label/{label}/values", **{"match[]": selector}) == [VARIABLES[f"${name}"]]


def test_the_panels_tile_the_grid():
    boxes = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    covered = [
        cell
        for box in boxes
        for cell in itertools.product(range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"]))
    ]
    assert sorted(covered) == list(itertools.product(range(max(covered)[0] + 1), range(24)))
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(boxes)
