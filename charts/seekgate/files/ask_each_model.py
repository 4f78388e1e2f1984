"""The chart's `helm test`: every model that the gateway lists must answer a short request."""

import json
import os
import re
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def first_key(key_file: str) -> str:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in key_file.splitlines())
    return next(filter(None, lines), "none")


# Each key may open only some of the models.
KEYS = [first_key(text) for name, text in os.environ.items() if name.startswith("GATEWAY_KEYS_")] or ["none"]


def call(key: str, path: str, body: dict | None = None) -> dict | None:
    """None if the key is refused."""
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    request = Request(os.environ["GATEWAY_URL"] + path, body and json.dumps(body).encode(), headers)
    try:
        with urlopen(request, timeout=240) as response:
            return json.load(response)
    except HTTPError as refusal:
        if refusal.code not in (401, 403):
            sys.exit(f"HTTP {refusal.code}: {refusal.read().decode()}")
    return None


REFUSED = "The key was refused. A changed Secret can take a minute to reach the pods."
listings = [call(key, "/v1/models") or sys.exit(REFUSED) for key in KEYS]
for name in dict.fromkeys(model["id"] for listing in listings for model in listing["data"]):
    print(name, end=" ", flush=True)
    question = {"model": name, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 16}
    replies = (call(key, "/v1/chat/completions", question) for key in KEYS)
    reply = next(filter(None, replies), None) or sys.exit(REFUSED)
    print("answered:", json.dumps(reply["choices"][0]["message"]))
