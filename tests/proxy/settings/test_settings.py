"""Settings from files, variables and flags, and the messages for their faults."""

import json
import os
import re
from pathlib import Path

import pytest

from seekgate.settings.schema import RequestDefaults, Settings
from seekgate.settings.sources import load_settings
from seekgate_rewriters.errors import SetupError
from tests.support.proxy import run_seekgate

ROOT = Path(__file__).parents[3]
BACKEND = "backend: http://127.0.0.1:8000\n"


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SEEKGATE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **flags):
        file = tmp_path / "settings.yaml"
        file.write_bytes(text.encode(encoding))
        return load_settings(file, flags)

    return load


def secrets(keys):
    return [key.get_secret_value() for key in keys]


def test_the_manual_gives_every_setting_with_its_default():
    rows = re.findall(r"^\| `([a-z_.]+)` \| (?:`(.+?)`|unset) \|", (ROOT / "docs/settings.md").read_text("utf-8"), re.M)
    documented = {name: json.loads(default or "null") for name, default in rows}
    defaults = {name: field.default for name, field in Settings.model_fields.items() if name != "defaults"}
    assert documented == defaults | {f"defaults.{name}": value for name, value in RequestDefaults()}


def test_the_example_of_one_model_loads():
    (model,) = load_settings(ROOT / "config/one-model.yaml", {}).models
    assert (model.backend, model.defaults.reasoning_effort) == ("http://127.0.0.1:8000", "high")


def test_the_example_of_a_gateway_loads_and_its_models_inherit():
    models = load_settings(ROOT / "config/gateway.yaml", {}).models
    assert [(model.name, model.defaults.max_tokens, model.defaults.top_p) for model in models] == [
        ("deepseek-v4-flash", 65536, None),
        ("deepseek-v3.2", 65536, 0.95),
    ]


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    for name, value in {"PORT": "2", "MAX_REQUESTS": "2", "CACHE_MIB": ""}.items():
        monkeypatch.setenv(f"SEEKGATE_{name}", value)
    settings = load(f"{BACKEND}port: 1\nmax_requests: 1\ncache_mib: 1", port=3, host=None)
    assert (settings.port, settings.max_requests, settings.cache_mib, settings.host) == (3, 2, 1, "127.0.0.1")


@pytest.mark.parametrize("keys", ["a, b", '["a", "b"]'])
def test_variables_hold_lists_and_maps(monkeypatch, keys):
    monkeypatch.setenv("SEEKGATE_CLIENT_KEYS", keys)
    monkeypatch.setenv("SEEKGATE_MODELS", '[{"backend": "engine:8000"}]')
    monkeypatch.setenv("SEEKGATE_DEFAULTS", '{"thinking": false}')
    settings = load_settings(None, {})
    assert (secrets(settings.client_keys), settings.models[0].defaults.thinking) == (["a", "b"], False)


def test_the_variables_that_kubernetes_adds_for_a_service_are_ignored(load, monkeypatch):
    links = {"PORT": "tcp://10.0.0.1:80", "SERVICE_HOST": "10.0.0.1", "PORT_80_TCP_ADDR": "10.0.0.1"}
    for name, value in links.items():
        monkeypatch.setenv(f"SEEKGATE_{name}", value)
    assert load(BACKEND).port == 8080


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("PROFIL", "v3", "SEEKGATE_PROFIL: unknown setting; did you mean profile?"), ("MODELS", "a,b", "must hold JSON")],
)
def test_a_faulty_variable_is_named(load, monkeypatch, name, value, message):
    monkeypatch.setenv(f"SEEKGATE_{name}", value)
    with pytest.raises(SetupError, match=re.escape(message)):
        load(BACKEND)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_be_saved_on_windows(load, encoding):
    assert load(f"# Größe\r\nname: modèle \r\n{BACKEND}", encoding).models[0].name == "modèle"


def test_values_that_look_like_numbers_stay_as_written(load):
    settings = load(f"{BACKEND}name: 4.10\naliases: [no]\nclient_keys: [0123, 1e3]")
    assert (settings.name, settings.aliases, secrets(settings.client_keys)) == ("4.10", ["no"], ["0123", "1e3"])


@pytest.mark.parametrize("address", ["engine:8000", "http://engine:8000/", "http://engine:8000/v1", "engine:8000/v1/"])
def test_an_engines_address_may_be_written_in_the_usual_ways(address):
    assert load_settings(None, {"backend": address}).models[0].backend == "http://engine:8000"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "set --backend URL"),
        ("- a", "key: value"),
        (f"{BACKEND}prot: 1", "prot: unknown setting; did you mean port?"),
        (f"{BACKEND}temperature: 1", "temperature: this setting does not belong at this level"),
        (f"{BACKEND}port: 1\nport: 2", "line 3: port is set twice"),
        ("port:\N{NO-BREAK SPACE}1\n" + BACKEND, "no-break spaces"),
        (f"{BACKEND}port: 70000", "port: "),
        (f"{BACKEND}port: !!int many", "settings.yaml"),
        (f"{BACKEND}idle_timeout: 5m", "idle_timeout: "),
        (f"{BACKEND}profile: v9", "profile: 'v9' is not one of: "),
        (f"{BACKEND}defaults:\n\ttop_p: 1", "line 3"),
        (f"{BACKEND}defaults: {{top_p: 2}}", "defaults.top_p: "),
        (f"{BACKEND}defaults: {{reasoning_effort: 101}}", "defaults.reasoning_effort: a number must be from 1 to 100"),
        (f"{BACKEND}store: valkey://:secret@host", "store: expected memory, none, or a redis://"),
        (f"{BACKEND}store: redis://:secret@host:port", "store: this is not a valid URL"),
        (f"{BACKEND}cors_origins: [example.com]", "cors_origins[0]: expected * or one origin"),
        (f"{BACKEND}cors_origins: [https://example.com/chat]", "cors_origins[0]: expected * or one origin"),
        (f"{BACKEND}client_keys: [*secret]", "line 2: a value that starts with * or ! needs quotation marks"),
        (f"{BACKEND}client_keys:\n  # - secret\n", "line 2: client_keys is empty"),
        (f"{BACKEND}clients:\n", "line 2: clients is empty"),
        (f"{BACKEND}backend_key: ''", "line 2: backend_key is empty"),
        (f"{BACKEND}clients: [{{name: a}}]", "clients[0]: the client 'a' needs keys or a keys_file"),
        (f"{BACKEND}clients: [{{name: a, keys: [x], models: }}]", "line 2: models is empty"),
        (f"{BACKEND}clients: [{{name: a, key: secret}}]", "clients[0].key: unknown setting; did you mean keys?"),
        (f"{BACKEND}clients: [{{name: a, keys: [x]}}, {{name: a, keys: [y]}}]", "client name 'a' is used twice"),
        (f"{BACKEND}client_keys: [secret]\nclients: [{{name: a, keys: [secret]}}]", "a key that client_keys has too"),
        (
            f"{BACKEND}name: m\nclients: [{{name: a, keys: [x], models: [n]}}]",
            "clients[0].models: 'n' is not one of: m",
        ),
        (f"{BACKEND}client_keys_file: /nowhere", "client_keys_file: "),
        (f"{BACKEND}client_keys: [sécret]", "client_keys[0]: a key must be one line of ASCII text"),
        (f'{BACKEND}backend_key: "secret', "line 2"),
        (f"{BACKEND}default_model: x", "default_model 'x'"),
        (f"{BACKEND}models: [{{name: a}}]", "belong inside each entry"),
        ("backend: http://user:secret@engine", "use backend_key"),
        ("backend: ftp://engine", "expected a URL"),
        ("models: [{name: a, backend: a}, {backend: b}]", "models[1] needs a name"),
        ("models: [{name: a, backend: a}, {name: b}]", "models[1].backend"),
        ("models: [{name: a, backend: a}, {name: b, backend: b, aliases: [a]}]", "'a' is used twice"),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_cause_and_no_key(load, text, message):
    with pytest.raises(SetupError, match=re.escape(message)) as raised:
        load(text)
    assert "cret" not in str(raised.value)


def test_a_name_means_the_same_in_capitals(load, monkeypatch):
    monkeypatch.setenv("SEEKGATE_DEFAULTS", '{"Temperature": 0.6}')
    settings = load("Port: 3\nMODELS: [{Backend: engine, Defaults: {Max_Tokens: 9}}]")
    defaults = settings.models[0].defaults
    assert (settings.port, defaults.temperature, defaults.max_tokens) == (3, 0.6, 9)


@pytest.mark.parametrize(
    ("text", "message"), [("Client_Keys:", "client_keys is empty"), ("port: 1\nPort: 2", "port is set twice")]
)
def test_a_name_in_capitals_escapes_no_check(load, text, message):
    with pytest.raises(SetupError, match=message):
        load(BACKEND + text)


def test_two_spellings_of_one_variable_are_refused(load, monkeypatch):
    monkeypatch.setenv("SEEKGATE_PORT", "1")
    monkeypatch.setenv("SEEKGATE_Port", "2")
    with pytest.raises(SetupError, match="SEEKGATE_Port: port is set twice"):
        load(BACKEND)


def test_a_maps_own_value_beats_a_merged_one_in_any_case(load):
    settings = load(BACKEND + "defaults: {<<: [{Max_Tokens: 1}, {max_tokens: 2}], max_tokens: 3}")
    assert settings.defaults.max_tokens == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<: {client_keys: }", "client_keys is empty"),
        ("client_keys_file: ~nobody-here/keys", "client_keys_file: Path does not point to a file"),
        ("defaults: !!map [a]", "expected a mapping"),
    ],
)
def test_an_unusual_file_gets_a_message_too(load, text, message):
    with pytest.raises(SetupError, match=message):
        load(BACKEND + text)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CLIENTS", "null", "SEEKGATE_CLIENTS is set but empty"),
        ("CLIENT_KEYS", "null\n", "SEEKGATE_CLIENT_KEYS is set but empty"),
        ("MODELS", '[{"backend": "a", "backend_key": null}]', "SEEKGATE_MODELS: backend_key is empty"),
        ("CLIENTS", '[{"name": "a", "keys": "b", "models": null}]', "SEEKGATE_CLIENTS: models is empty"),
        ("DEFAULTS", '{"top_p": 1, "Top_P": 0.5}', "SEEKGATE_DEFAULTS: top_p is set twice"),
        pytest.param("DEFAULTS", "9" * 5000, "SEEKGATE_DEFAULTS: ", id="a long number"),
        pytest.param("DEFAULTS", "[" * 100_000, "SEEKGATE_DEFAULTS must hold JSON", id="deep"),
    ],
)
def test_variables_get_the_checks_of_the_file(load, monkeypatch, name, value, message):
    monkeypatch.setenv(f"SEEKGATE_{name}", value)
    with pytest.raises(SetupError, match=message):
        load(BACKEND)


def test_defaults_from_a_variable_and_a_file_are_merged(load, monkeypatch):
    monkeypatch.setenv("SEEKGATE_DEFAULTS", '{"temperature": 0.6}')
    defaults = load(f"{BACKEND}defaults: {{temperature: 1, max_tokens: 9}}").models[0].defaults
    assert (defaults.temperature, defaults.max_tokens) == (0.6, 9)


KEY_FILES = {
    "client_keys_file: FILE": lambda settings: settings.client_keys,
    "clients: [{name: a, keys_file: FILE}]": lambda settings: settings.clients[0].keys,
    "backend_key_file: FILE": lambda settings: [settings.models[0].backend_key],
}


@pytest.mark.parametrize("setting", KEY_FILES)
def test_comments_in_a_key_file_are_no_keys(load, tmp_path, setting):
    (tmp_path / "keys").write_bytes("\ufeff# équipe a\r\n#revoked-key\r\n\r\n  key#1  # in use\r\n".encode())
    settings = load(BACKEND + setting.replace("FILE", str(tmp_path / "keys")))
    assert secrets(KEY_FILES[setting](settings)) == ["key#1"]


@pytest.mark.parametrize(
    "setting", [*KEY_FILES, "client_keys: [KEY]", "backend_key: KEY", "clients: [{name: a, keys: [KEY]}]"]
)
@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("${TEAM_A_KEY}", "${TEAM_A_KEY} is a variable"),
        ("${TEAM_A_KEY:-secret}", "${TEAM_A_KEY is a variable"),
        ("$TEAM_A_KEY", "$TEAM_A_KEY is a variable"),
        ("$(TEAM_A_KEY)", "$(TEAM_A_KEY) is a variable"),
        ("{{ .Values.key }}", "{{ .Values.key }} is a variable"),
        ("Team A: secret", "cannot hold a space"),
        ('"secret"', "quotation marks"),
    ],
)
def test_what_was_not_meant_as_a_key_is_refused(load, tmp_path, setting, key, message):
    (tmp_path / "keys").write_text(key)
    with pytest.raises(SetupError, match=re.escape(message)) as raised:
        load(BACKEND + setting.replace("KEY", json.dumps(key)).replace("FILE", str(tmp_path / "keys")))
    assert "cret" not in str(raised.value)


@pytest.mark.parametrize("name", ["CLIENT_KEYS", "CLIENT_KEYS_FILE", "CLIENTS", "BACKEND_KEY", "BACKEND_KEY_FILE"])
@pytest.mark.parametrize("value", ["", "\n"])
def test_a_missing_secret_does_not_open_the_proxy(load, monkeypatch, name, value):
    monkeypatch.setenv(f"SEEKGATE_{name}", value)
    with pytest.raises(SetupError, match=f"SEEKGATE_{name} is set but empty"):
        load(BACKEND)


def test_an_empty_key_file_does_not_open_the_proxy(load, tmp_path):
    (tmp_path / "keys").write_text("\n")
    with pytest.raises(SetupError, match="holds no key"):
        load(f"{BACKEND}client_keys_file: {tmp_path / 'keys'}")


async def test_the_command_ends_with_the_message_and_no_traceback(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_bytes("name: modèle\n".encode("latin-1"))
    code, output = await run_seekgate("serve", env={"SEEKGATE_CONFIG": str(file)})
    assert (code, output.count("\n")) == (2, 1)
    assert output.startswith(f"seekgate: {file} is not UTF-8 text")
