"""Tells which columns, properties, options and headers have a secret's name."""

import re

# Other keys are columns: `order_key`, `partition_key`.
SECRET_KEY_KINDS = (
    *("secret", "access", "private", "api", "account", "encryption"),
    *("symmetric", "master", "sse", "signing", "shared"),
    *("aes", "enc", "crypt", "cipher", "hmac", "ssh", "ssl", "license", "subscription"),
    *("auth", "functions"),
)
_SECRET_NAME = re.compile(
    rf"""(?: pass(?:word|wd|phrase|code) | (?<![a-z])(?:pass|o?auth) | pwd | secret | token
           | credentials? | authorization | (?: {"|".join(SECRET_KEY_KINDS)} ) [._-]? key (?: [._-]? id )?
         ) (?: [._-]? (?: value | string | json | base64 | hash(?:ed)? | \d+ ) )? \Z
         | azure\.account\.key\. | basic\.auth\.user\.info\Z""",
    re.VERBOSE,
)
_LONGEST_NAME = 400


def is_secret_name(name: str) -> bool:
    """`name` is in lower case."""
    return len(name) <= _LONGEST_NAME and _SECRET_NAME.search(name) is not None
