"""The chart's `helm test`: every model that the gateway lists must answer a short request."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

# Without client keys, each engine's key opens its own model.
KEYS = [lines.strip().splitlines()[0] for name, lines in os.environ.items() if name.startswith("GATEWAY_KEYS_")]


def call(path: str, body: dict | None = None) -> dict:
    for key in KEYS or ["none"]:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        request = Request(os.environ["GATEWAY_URL"] + path, body and json.dumps(body).encode(), headers)
        try:
            with urlopen(request, timeout=240) as response:
                return json.load(response)
        except HTTPError as refusal:
            if refusal.code != 401:
                sys.exit(f"HTTP {refusal.code}: {refusal.read().decode()}")
    sys.exit("The key was refused. If its Secret has changed, restart the gateway's pods.")


for model in call("/v1/models")["data"]:
    print(model["id"], end=" ", flush=True)
    question = {"model": model["id"], "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 16}
    print("answered:", json.dumps(call("/v1/chat/completions", question)["choices"][0]["message"]))
