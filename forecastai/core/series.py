"""What names and describes a series: its key, its id and its attributes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from forecastai.core.errors import InputError
from forecastai.core.panel import Flags, Ints, Panel, Scope
from forecastai.core.settings import Context

Attributes = Mapping[str, Sequence[str | None]]  # by name, a value for each series

ID_JOINER = "/"


def join_keys(key: Mapping[str, Sequence[str]]) -> list[str]:
    """The id of each series, from the columns of its key. Two different keys may not share one."""
    keys = list(zip(*key.values(), strict=True))
    ids = list(map(ID_JOINER.join, keys))
    if len(set(ids)) < len(ids):
        seen: dict[str, tuple[str, ...]] = {}
        for name, parts in sorted(zip(ids, keys, strict=True)):
            if seen.setdefault(name, parts) != parts:
                raise InputError(
                    f"The keys {seen[name]} and {parts} of ({', '.join(key)}) would both have the id "
                    f"{name!r}. Change the {ID_JOINER!r} in one of them."
                )
    return ids


def id_parts(context: Context, key: Sequence[str] = ()) -> tuple[str, ...]:
    """The attributes that an id itself gives: the columns of a key of several, and those of `id_format`."""
    formatted = _id_pattern(context.id_format)[0] if context.id_format else ()
    return tuple(dict.fromkeys([*(key if len(key) > 1 else ()), *formatted]))


def group_names(context: Context, key: Sequence[str] = ()) -> tuple[str, ...]:
    """The attributes by which series are related."""
    return id_parts(context, key) if context.groups is None else tuple(dict.fromkeys(context.groups))


def group_columns(context: Context, key: Sequence[str] = ()) -> list[str]:
    """The groups that an entrance has to read, since the id does not give them."""
    return [name for name in group_names(context, key) if name not in id_parts(context, key)]


def parse_ids(ids: Sequence[str], id_format: str | None) -> dict[str, list[str]]:
    """The attributes that `id_format` finds in each id. A part ends at the first separator that fits."""
    if not id_format:
        return {}
    names, pattern = _id_pattern(id_format)
    found = list(map(pattern.fullmatch, ids))
    if misfits := [name for name, match in zip(ids, found, strict=True) if not match]:
        raise InputError(f"The id {min(misfits)!r:.200} does not fit context.id_format, {id_format!r}.")
    return {name: [match[at] for match in found if match] for at, name in enumerate(names, 1)}


def described(panel: Panel, context: Context) -> Panel:
    """The panel with the attributes of `id_format` too, and every group checked. It may be called twice."""
    if context.id_format:
        panel = replace(panel, attributes={**panel.attributes, **parse_ids(panel.ids, context.id_format)})
    require_attributes(panel.attributes, group_names(context, panel.key), "context.groups")
    return panel


def require_attributes(known: Iterable[str], wanted: Iterable[str], asker: str) -> None:
    """Refuse a name that is no attribute. `asker` is what used it, such as "An event"."""
    known = sorted(known)
    for name in wanted:
        if name not in known:
            have = f"They have: {', '.join(known)}." if known else "They have none."
            raise InputError(
                f"{asker} names `{name}`, which is not an attribute of the series. {have} Attributes "
                "come from a key of several columns, `context.id_format` and `context.groups`."
            )


def matching(attributes: Attributes, where: Mapping[str, Sequence[str]], asker: str) -> Flags:
    """Per series, whether each attribute in `where` has one of the values listed for it."""
    require_attributes(attributes, where, asker)
    tests = (map(set(values).__contains__, attributes[name]) for name, values in where.items())
    return np.all([np.fromiter(test, np.bool_) for test in tests], axis=0)


def members(panel: Panel, scopes: Iterable[Scope], asker: str = "An event") -> dict[Scope, list[int]]:
    """The series in each scope. The time grows with the series plus the scopes, not with their product."""
    found: dict[Scope, list[int]] = {scope: [] for scope in scopes}
    for names in sorted({tuple(name for name, _ in scope) for scope in found}):
        require_attributes(panel.attributes, names, asker)
        for at in range(len(panel.ids)):
            own = tuple((name, panel.attributes[name][at]) for name in names)
            if own in found:
                found[own].append(at)  # type: ignore[index]
    return found


def latest_values(panel: Panel, codes: Ints, texts: Sequence[str]) -> list[str | None]:
    """Per series, the latest value of a column that is not NULL. On one date, the greatest text wins.

    `codes` has a position in `texts` for each row of the panel, or -1 for NULL.
    """
    ordered = sorted(range(len(texts)), key=texts.__getitem__)
    ranks = np.full(len(texts) + 1, -1)
    ranks[ordered] = np.arange(len(texts))
    null = np.iinfo(np.int64).min
    stamps = np.where(codes < 0, null, np.left_shift(panel.dates, 32, dtype=np.int64) + ranks[codes])
    latest, has_rows = np.full(len(panel.ids), null), panel.lengths > 0
    latest[has_rows] = np.maximum.reduceat(stamps, panel.offsets[:-1][has_rows])
    return [None if stamp == null else texts[ordered[stamp & 0xFFFF_FFFF]] for stamp in latest.tolist()]


@lru_cache(maxsize=16)
def _id_pattern(id_format: str) -> tuple[tuple[str, ...], re.Pattern[str]]:
    pieces = re.split(r"\{([^{}]+)\}", id_format)
    names, literals = tuple(pieces[1::2]), pieces[::2]
    if not names or len(set(names)) < len(names) or "" in literals[1:-1] or {*"{}"} & {*"".join(literals)}:
        raise InputError(
            f"context.id_format should name each part once, with text between them, as in "
            f"'{{store}}_{{item}}', not {id_format!r}."
        )
    first, *between, last = map(re.escape, literals)
    # Atomic groups never try a later separator, so an id that does not fit is refused in linear time.
    parts = "".join(f"(?>(.+?){separator})" for separator in between)
    return names, re.compile(f"{first}{parts}(.+){last}", re.DOTALL)
