"""Finding a database password in text that was meant to be something else."""

import re

# A path keeps one slash of the two. A password that was not percent-encoded may hold anything.
_IN_URL = r"(?<=\w):/{1,2}[^\s:/@]*:(?!password@)"
_IN_PARAMETER = r"(?:password|pwd)\s*(?:=|%3D)\s*"
_PASSWORDS = re.compile(
    rf"""({_IN_URL})\S+(?=@)
       | ({_IN_PARAMETER})(?:'[^']*'|\S+)
       | ((?<![^\s'(=])[\w.-]+:)(?!/)\S+(?=@[\w.-]+(?::\d+)?/)  # user:password@host/database""",
    re.IGNORECASE | re.VERBOSE,
)


def has_password(text: str) -> bool:
    """Whether `text` is surely a URL or a list of parameters with a password."""
    return bool(
        re.search(rf"{_IN_URL}\S+@|postgres[\w+]*{_IN_URL}.+@|{_IN_PARAMETER}\S", text, re.IGNORECASE)
    )


def without_passwords(text: str) -> str:
    return _PASSWORDS.sub(r"\1\2\3***", text)
