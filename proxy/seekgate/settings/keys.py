"""Keys, as they are written in the settings and in key files. No message here quotes one."""

import re
from pathlib import Path

from pydantic import SecretStr

# An empty value counts as unset, except for these: a missing secret leaves one behind, and it could open the proxy.
LOCKS = frozenset({"client_keys", "client_keys_file", "clients", "backend_key", "backend_key_file"})

# As a shell, Kubernetes, a template and cmd.exe spell a variable.
_UNEXPANDED = re.compile(r"\$\{\w+\}?|\$\(\w+\)|\{\{[\w. ]+\}\}|^\$[A-Z_][A-Z\d_]*$|^%[A-Z_][A-Z\d_]*%$")
_COMMENT = re.compile(r"(^|\s)#.*")
_QUOTED = re.compile(r"""(["']).*\1""")


def check_key(key: SecretStr) -> SecretStr:
    """Refuses what was surely not meant as a key, and so could be guessed or would never match."""
    text = key.get_secret_value().strip()
    if not text:
        raise ValueError("the key is empty")
    if variable := _UNEXPANDED.search(text):
        raise ValueError(f"{variable[0]} is a variable that nothing has expanded; write the key itself")
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a key must be one line of ASCII text")
    if " " in text or text.startswith("#"):
        raise ValueError("a key cannot hold a space or start with #")
    if _QUOTED.fullmatch(text):
        raise ValueError("the quotation marks would be part of the key; remove them")
    return SecretStr(text)


def read_keys(file: Path | None, setting: str) -> list[SecretStr]:
    """A key file has one key a line, and may have comments and blank lines."""
    if file is None:
        return []
    try:
        content = file.read_text("utf-8-sig")
    except OSError, UnicodeError:
        raise ValueError(f"{setting}: {file} must be a readable ASCII or UTF-8 file with one key a line") from None
    # A file of comments is no error, or commenting out the last key would not revoke it.
    if not content.strip():
        raise ValueError(f"{setting}: {file} holds no key")
    keys = []
    for number, line in enumerate(content.split("\n"), start=1):
        if text := _COMMENT.sub("", line).strip():
            try:
                keys.append(check_key(SecretStr(text)))
            except ValueError as error:
                raise ValueError(f"{setting}: {file}, line {number}: {error}") from None
    return keys
