"""What the charts render, where an API server would accept a mistake."""

import json
import tomllib

import pytest
import yaml

from seekgate.engines.kinds import KINDS
from seekgate.settings.schema import ClientSettings, ModelSettings, RequestDefaults, Settings
from seekgate_rewriters.families.profiles import OUTPUT_GRAMMARS, PROFILES, TEMPLATE
from tests.charts.tools import (
    EVERYTHING,
    EXAMPLES,
    GATEWAY,
    ONLY_URL,
    ToolError,
    is_valkey,
    only,
    pod_template,
    read_yaml,
    render,
)
from tests.support.containers import REPOSITORY, image_config

pytestmark = pytest.mark.kubernetes

AWKWARD_TEXT = [
    "no",
    "007",
    "1e3",
    "null",
    "a: b #c",
    "{{ .Release.Name }}",
    "$(HOME) $$",
    "x\n---\nkind: Secret",
    "'\"",
]


def gateway(**values):
    return render(GATEWAY, values=ONLY_URL | values)


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def test_the_default_is_a_small_install_that_rolls_without_a_gap():
    manifests = gateway()
    assert {m["kind"] for m in manifests} == {"ConfigMap", "Deployment", "Service", "PodDisruptionBudget", "Pod"}
    deployment, pod = only(manifests, "Deployment")["spec"], pod_template(manifests)["spec"]
    assert (deployment["replicas"], deployment["strategy"]["rollingUpdate"]["maxUnavailable"]) == (2, 0)
    assert pod["automountServiceAccountToken"] is pod["enableServiceLinks"] is False
    security = pod["containers"][0]["securityContext"]
    assert security["readOnlyRootFilesystem"] is True
    assert "{runAsUser}:{runAsGroup}".format(**security) == image_config()["user"]


def test_everything_on_leaves_no_option_off():
    rendered = {manifest["kind"] for manifest in render(GATEWAY, EVERYTHING)}
    lines = [line for file in (GATEWAY / "templates").rglob("*.yaml") for line in file.read_text().splitlines()]
    assert rendered == {line.removeprefix("kind: ") for line in lines if line.startswith("kind: ")}


def test_the_default_image_is_this_version(sidecar_chart):
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    sidecar = pod_template(render(sidecar_chart, sidecar_chart / "vllm.yaml"))["spec"]["initContainers"][0]
    assert pod_template(gateway())["spec"]["containers"][0]["image"] == sidecar["image"] == f"seekgate:{version}"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"backend": {"url": ""}}, "set either backend.url"),
        ({"models": [{"name": "a", "backend": {"url": "http://a"}}]}, "set either backend.url"),
        ({"backend": {"url": "vllm:8000"}}, "/backend/url"),
        ({"replicas": 3}, "replicas"),
        ({"settings": {"profil": "v3"}}, "profil"),
        ({"settings": {"profile": "v5"}}, "/settings/profile"),
        ({"settings": {"client_keys": ["in-a-config-map"]}}, "client_keys"),
        ({"backend": {"url": ""}, "models": [{"name": "a", "backend": {}}]}, "url"),
        ({"settings": {"name": "a", "aliases": ["a"]}}, "used twice"),
        ({"backend": {"url": ""}, "models": [{"name": "a", "backend": {"url": "http://a"}}] * 2}, "used twice"),
        ({"settings": {"name": "a", "default_model": "b"}}, "default_model"),
        ({"clients": [{"name": "a", "keys": {"existingSecret": "a"}}] * 2}, "used twice"),
        ({"clients": [{"name": "a", "keys": {"existingSecret": "a"}, "models": ["b"]}]}, "no model's name"),
        ({"clients": [{"name": "a", "keys": ["in-a-config-map"]}]}, "keys"),
        ({"valkey": {"enabled": True}, "store": {"existingSecret": "own"}}, "either store"),
        ({"httpRoute": {"enabled": True}}, "parentRefs"),
        ({"prometheusRule": {"enabled": True}}, "serviceMonitor"),
        (
            {
                "backend": {"url": "", "apiKey": {"existingSecret": "unused"}},
                "models": [{"name": "a", "backend": {"url": "http://a"}}],
            },
            "each entry's own backend",
        ),
    ],
)
def test_wrong_values_are_refused_by_name(values, complaint):
    with pytest.raises(ToolError, match=complaint):
        gateway(**values)


def test_the_schema_follows_the_proxys_settings():
    schema = json.loads((GATEWAY / "values.schema.json").read_text())
    model = schema["definitions"]["model"]["properties"]
    secrets = {"backend_key", "backend_key_file", "backend_ca", "client_keys", "client_keys_file", "store"}
    from_other_values = {"backend", "models", "host", "port", "metrics_port", "readiness", "drain_timeout", "clients"}
    settings = schema["properties"]["settings"]["properties"]
    assert settings.keys() == Settings.model_fields.keys() - secrets - from_other_values
    assert model.keys() == ModelSettings.model_fields.keys() - secrets
    assert model["defaults"]["properties"].keys() == RequestDefaults.model_fields.keys()
    assert schema["definitions"]["client"]["properties"].keys() == ClientSettings.model_fields.keys() - {"keys_file"}
    assert set(model["profile"]["enum"]) == {*PROFILES, TEMPLATE}
    assert set(model["engine"]["enum"]) == set(KINDS)
    assert set(model["output_grammar"]["enum"]) == set(OUTPUT_GRAMMARS)


@pytest.mark.parametrize("text", AWKWARD_TEXT)
def test_values_stay_text(text):
    manifests = gateway(
        backend={"url": "http://vllm:8000", "apiKey": {"existingSecret": text, "key": text}},
        settings={"name": text, "aliases": [f"{text} too"]},
        clientKeys={"existingSecret": text},
        tokenizer={"hubToken": {"existingSecret": text, "key": text}},
        image={"repository": text, "tag": text},
        podAnnotations={"note": text},
        priorityClassName=text,
        extraEnv=[{"name": "NOTE", "value": text}],
        ingress={"enabled": True, "className": text, "host": text, "tlsSecret": text},
    )
    settings = yaml.safe_load(only(manifests, "ConfigMap")["data"]["settings.yaml"])
    pod, ingress = pod_template(manifests), only(manifests, "Ingress")["spec"]
    (container,) = pod["spec"]["containers"]
    _, clients, projected = pod["spec"]["volumes"]
    engine_key = projected["projected"]["sources"][1]["secret"]
    assert container["image"] == f"{text}:{text}"
    assert {
        settings["name"],
        settings["aliases"][0].removesuffix(" too"),
        pod["metadata"]["annotations"]["note"],
        pod["spec"]["priorityClassName"],
        clients["secret"]["secretName"],
        engine_key["name"],
        engine_key["items"][0]["key"],
        *container["env"][-2]["valueFrom"]["secretKeyRef"].values(),
        container["env"][-1]["value"],
        ingress["ingressClassName"],
        ingress["rules"][0]["host"],
        ingress["tls"][0]["secretName"],
    } == {text}


def test_a_long_release_name_still_gives_valid_service_names():
    manifests = render(GATEWAY, EVERYTHING, release="r" * 53)
    names = {manifest["metadata"]["name"] for manifest in manifests if manifest["kind"] == "Service"}
    assert len(names) == 3
    assert max(map(len, names)) <= 63


def test_the_grace_period_outlasts_the_pause_and_the_drain():
    manifests = gateway(shutdown={"preStopSeconds": 30, "drainSeconds": 1800})
    pod = pod_template(manifests)["spec"]
    assert yaml.safe_load(only(manifests, "ConfigMap")["data"]["settings.yaml"])["drain_timeout"] == 1800
    assert pod["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"] == 30
    assert pod["terminationGracePeriodSeconds"] > 1830


def store_of(container):
    (variable,) = [variable for variable in container["env"] if variable["name"] == "SEEKGATE_STORE"]
    return variable.get("value") or variable["valueFrom"]["secretKeyRef"]


@pytest.mark.parametrize(
    ("values", "store"),
    [
        ({}, "none"),
        ({"replicaCount": 1}, "memory"),
        ({"replicaCount": 1, "autoscaling": {"enabled": True}}, "none"),
        ({"replicaCount": 1, "store": {"existingSecret": "own"}}, {"name": "own", "key": "url"}),
        ({"valkey": {"enabled": True}}, "redis://:$(VALKEY_PASSWORD)@test-seekgate-valkey:6379"),
    ],
)
def test_a_gateways_replicas_never_have_separate_stores(values, store):
    assert store_of(pod_template(gateway(**values))["spec"]["containers"][0]) == store


@pytest.mark.parametrize(
    ("values", "store"),
    [
        ({}, "memory"),
        ({"replicas": 3}, "none"),
        ({"replicas": 3, "seekgate": {"store": {"existingSecret": "own"}}}, {"name": "own", "key": "url"}),
    ],
)
def test_sidecars_never_have_separate_stores(sidecar_chart, values, store):
    pod = pod_template(render(sidecar_chart, sidecar_chart / "vllm.yaml", values=values))
    assert store_of(pod["spec"]["initContainers"][0]) == store


def test_only_the_gateway_reaches_valkey():
    manifests = render(GATEWAY, EVERYTHING)
    valkey = only(manifests, "Deployment", of_valkey=True)["spec"]["template"]
    policy = only(manifests, "NetworkPolicy", of_valkey=True)["spec"]
    ((peer,),) = [rule["from"] for rule in policy["ingress"]]
    assert selects(policy["podSelector"]["matchLabels"], valkey)
    assert selects(peer["podSelector"]["matchLabels"], pod_template(manifests))
    assert not selects(peer["podSelector"]["matchLabels"], only(manifests, "Pod"))


def test_the_autoscaler_owns_the_replica_count():
    assert "replicas" not in only(gateway(autoscaling={"enabled": True}), "Deployment")["spec"]


def test_selectors_find_the_gateway_and_not_its_test():
    manifests = render(GATEWAY, EVERYTHING, values={"podLabels": {"app.kubernetes.io/name": "other"}})
    pod, test_pod = pod_template(manifests), only(manifests, "Pod")
    services = [manifest for manifest in manifests if manifest["kind"] == "Service" and not is_valkey(manifest)]
    policy = only(manifests, "NetworkPolicy")["spec"]
    for labels in [
        *(service["spec"]["selector"] for service in services),
        *(spread["labelSelector"]["matchLabels"] for spread in pod["spec"]["topologySpreadConstraints"]),
        only(manifests, "PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        policy["podSelector"]["matchLabels"],
    ]:
        assert selects(labels, pod)
        assert not selects(labels, test_pod)
    assert selects(policy["ingress"][0]["from"][0]["podSelector"]["matchLabels"], test_pod)

    ports = [port["name"] for port in pod["spec"]["containers"][0]["ports"]]
    assert [service["spec"]["ports"][0]["targetPort"] for service in services] == ports
    assert [rule["ports"][0]["port"] for rule in policy["ingress"]] == ports


def test_the_alerts_watch_the_service_that_the_monitor_scrapes():
    manifests = render(GATEWAY, EVERYTHING)
    monitor = only(manifests, "ServiceMonitor")["spec"]
    (scraped,) = [m for m in manifests if m["kind"] == "Service" and selects(monitor["selector"]["matchLabels"], m)]
    assert scraped["spec"]["ports"][0]["name"] == monitor["endpoints"][0]["port"]
    scope = 'namespace="{namespace}", job="{name}"'.format(**scraped["metadata"])
    for rule in only(manifests, "PrometheusRule")["spec"]["groups"][0]["rules"]:
        assert rule["expr"].count(scope) == rule["expr"].count("{") > 0


def test_the_dashboard_arrives_unchanged():
    data = {name: text for m in gateway(dashboard={"enabled": True}) for name, text in m.get("data", {}).items()}
    assert json.loads(data["seekgate.json"]) == json.loads((GATEWAY / "files/dashboard.json").read_text())


@pytest.mark.parametrize(("tokenizer", "hub_is_open"), [({}, True), ({"offline": True}, False)])
def test_the_network_policy_opens_only_what_is_named(tokenizer, hub_is_open):
    manifests = gateway(networkPolicy={"enabled": True, "clients": [], "scrapers": []}, tokenizer=tokenizer)
    policy = only(manifests, "NetworkPolicy")["spec"]
    assert [len(rule["from"]) for rule in policy["ingress"]] == [1]
    assert ({"ports": [{"port": 443}]} in policy["egress"]) == hub_is_open


def test_the_patch_is_the_librarys_sidecar(sidecar_chart):
    values = {"seekgate": {"settings": {"name": None, "context_length": None, "store": "none"}}}
    library = pod_template(render(sidecar_chart, sidecar_chart / "vllm.yaml", values=values))["spec"]
    patch = read_yaml(EXAMPLES / "patch/patch.yaml")["spec"]["template"]["spec"]
    assert patch["initContainers"] == library["initContainers"]
    assert patch["containers"][0]["lifecycle"] == library["containers"][0]["lifecycle"]
    assert patch["terminationGracePeriodSeconds"] == library["terminationGracePeriodSeconds"]
    assert patch["volumes"][0] in library["volumes"]


def engine_host(manifests):
    (engine,) = pod_template(manifests)["spec"]["containers"]
    assert "--host=$(ENGINE_HOST)" in engine["args"]
    return next(variable["value"] for variable in engine["env"] if variable["name"] == "ENGINE_HOST")


@pytest.mark.parametrize("engine", ["vllm.yaml", "tensorrt-llm.yaml"])
def test_an_engine_is_reached_only_through_its_sidecar(sidecar_chart, engine):
    assert engine_host(render(sidecar_chart, sidecar_chart / engine)) == "127.0.0.1"


def test_the_scale_out_files_agree(sidecar_chart):
    folder = EXAMPLES / "scale-out"
    manifests = render(sidecar_chart, sidecar_chart / "vllm.yaml", folder / "engines.yaml", release="deepseek")
    pod, router = pod_template(manifests), read_yaml(folder / "router.yaml")["router"]
    assert selects(router["modelServers"]["matchLabels"], pod)
    sidecar_port = pod["spec"]["initContainers"][0]["ports"][0]["containerPort"]
    assert router["modelServers"]["targetPorts"] == [{"number": sidecar_port}]

    scraped_port = router["epp"]["pluginsConfig"]["plugins"][0]["parameters"]["port"]
    assert f"--port={scraped_port}" in pod["spec"]["containers"][0]["args"]
    assert engine_host(manifests) == "0.0.0.0"
    pool = read_yaml(folder / "route.yaml")["spec"]["rules"][0]["backendRefs"][0]["name"]
    rules = only(manifests, "NetworkPolicy")["spec"]["ingress"]
    (peers,) = [rule["from"] for rule in rules if {"port": scraped_port} in rule["ports"]]
    assert peers == [{"podSelector": {"matchLabels": {"llm-d-router-gateway": f"{pool}-epp"}}}]
