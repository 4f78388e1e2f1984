"""The chart's `helm test`: every model that the gateway lists must answer a short request."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def call(path: str, body: dict | None = None) -> dict:
    key = os.environ.get("GATEWAY_KEYS", "none").split()[0]
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    request = Request(os.environ["GATEWAY_URL"] + path, body and json.dumps(body).encode(), headers)
    try:
        with urlopen(request, timeout=240) as response:
            return json.load(response)
    except HTTPError as refusal:
        sys.exit(f"{path}: HTTP {refusal.code}: {refusal.read().decode()}")


models = [model["id"] for model in call("/v1/models")["data"]]
if not models:
    sys.exit("The gateway lists no model: no engine has answered it yet.")
for model in models:
    question = {"model": model, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 16}
    print(model, "answered:", json.dumps(call("/v1/chat/completions", question)["choices"][0]["message"]))
