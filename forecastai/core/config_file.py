"""Turning a YAML file or a mapping into settings, with errors that name the key."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from forecastai.core.errors import InputError, nearest
from forecastai.core.passwords import without_passwords
from forecastai.core.settings import Config, Rules, Segment, Settings

# Room for segments that list a few hundred thousand ids.
MAX_BYTES = 10_000_000
MAX_VALUES = 1_000_000  # counted with aliases expanded
SLIP = 0.85  # a section name this similar to ours is a typing slip: a letter or two

SettingsSource = Settings | Mapping[str, Any] | str | PathLike[str] | None


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to read, so that an id such as 007 or NO stays as typed."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def load_config(path: str | PathLike[str] | None) -> Config:
    """The config in a YAML file, or the defaults for None."""
    return Config() if path is None else _validate(_our_sections(Path(path)), f"{path}: ")


def load_settings(source: SettingsSource) -> Settings:
    """The `outlier_detection` section, from its mapping, a whole config's mapping or a file."""
    if isinstance(source, Settings):
        return source
    if isinstance(source, Mapping):
        return _validate({"outlier_detection": source.get("outlier_detection", source)}, "").outlier_detection
    if source is None or isinstance(source, str | PathLike):
        return load_config(source).outlier_detection
    raise InputError(f"settings should be a mapping or the path of a YAML file, not {type(source).__name__}.")


def _our_sections(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a config.")
        loader = _Loader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} has no `outlier_detection` or `database` section.")
        names = [str(key.value) for key, _ in root.value if isinstance(key, yaml.ScalarNode)]
        # Other stages' sections are never built, so their tags and sizes do not matter.
        root.value = [(key, node) for key, node in root.value if key.value in tuple(Config.model_fields)]
        _check_section_names(path, names, found=bool(root.value))
        _check_nodes(path, root)
        return loader.construct_document(root)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own text quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(alias|tag|handle) ['\"].*", r"\1", str(error.problem))  # a value after * or !
        raise InputError(f"{path}{line}: not valid YAML: {problem}. Indent with spaces only.") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not YAML text in UTF-8 or UTF-16.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None


def _check_section_names(path: Path, names: list[str], found: bool) -> None:
    """A slip that would pass for another stage's section must not quietly leave the defaults in force."""
    for name in names:
        close = get_close_matches(name.lower(), list(Config.model_fields), n=1, cutoff=SLIP)
        if close and close[0] not in names:
            raise InputError(f"{path}: unknown section `{name}`. Did you mean `{close[0]}`?")
        if name in ("detection_method", "correction_method", "min_observations"):
            raise InputError(f"{path}: `{name}` belongs under `outlier_detection`. Indent it.")
    if not found:
        hint = f" It has: {', '.join(name.partition(':')[0] for name in names[:8])}." if names else ""
        raise InputError(f"{path} has no `outlier_detection` or `database` section.{hint}")


def _check_nodes(path: Path, root: yaml.Node) -> None:
    """Refuse a key given twice, where YAML would silently keep the last, and alias bombs."""
    pending, count = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        count += len(node.value)
        if count > MAX_VALUES:
            raise InputError(f"{path} expands to over the limit of {MAX_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
            continue
        seen = set()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{path}, line {line}: a key should be a plain name.")
            if key.value in seen:
                raise InputError(f"{path}, line {line}: `{key.value}` is given twice.")
            seen.add(key.value)
            pending.append(value)


def _validate(sections: Mapping[str, Any], source: str) -> Config:
    try:
        config = Config.model_validate(sections)
    except ValidationError as error:
        raise InputError(source + _explain(error, Config)) from None
    settings = config.outlier_detection
    for at, segment in enumerate(settings.segments):
        try:
            settings.changed(segment.model_extra or {})
        except ValidationError as error:
            where = f"outlier_detection.segments[{at}]."
            raise InputError(source + _explain(error, Rules, where, tuple(Segment.model_fields))) from None
    for name in settings.segment_names:
        if settings.segment_names.count(name) > 1:
            raise InputError(f"{source}two segments are named `{name}`.")
    return config


def _explain(error: ValidationError, model: type[BaseModel], prefix: str = "", also: tuple = ()) -> str:
    problem = error.errors()[0]
    key, valid, kind = prefix, [*also], model
    for part in problem["loc"]:
        nested = [t for t in (kind, *get_args(kind)) if isinstance(t, type) and issubclass(t, BaseModel)]
        if isinstance(part, int):
            key = f"{key[:-1]}[{part}]."
        elif nested:
            fields = {field.alias or name: field for name, field in nested[0].model_fields.items()}
            valid = [*fields, *(also if kind is model else ())]
            key, kind = f"{key}{part}.", fields[part].annotation if part in fields else None  # type: ignore[assignment]
        elif key.endswith(("events.", "where.")):
            key = f"{key}{part}."
    key, given = key.rstrip("."), problem["input"]
    given = without_passwords(given) if isinstance(given, str) else given  # before it is cut short
    if problem["type"] == "extra_forbidden":
        if ":" in key:  # the rest of it may be a URL, with its password
            return f"`{key.partition(':')[0]}` needs a space after its colon."
        if key.removeprefix("database.") in ("host", "port", "user", "password", "name", "dbname"):
            return f"unknown key `{key}`. Did you mean `url`? It holds the host, user and database."
        return f"unknown key `{key}`. Did you mean `{nearest(problem['loc'][-1], valid)}`?"
    if problem["type"] == "literal_error":
        choices = re.findall(r"'(\w+)'", problem["ctx"]["expected"])
        hint = f"Did you mean `{nearest(given, choices)}`? The choices are {', '.join(choices)}."
        return f"`{key}` cannot be {given!r:.60}. {hint}"
    if problem["type"] in ("model_type", "dict_type"):
        return f"`{key}` should be a section of `key: value` lines."
    rule = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable to")[0]
    shown = isinstance(given, str | float | int) and key != "database.url"
    return f"`{key}` {rule}" + (f", not {given!r:.60}." if shown else ".")
