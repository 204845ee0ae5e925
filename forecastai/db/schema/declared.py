"""Our own tables as they should be after every migration. `alembic check` compares the two.

The demand table is left out: it may be another team's, under other names and types.
"""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.schema import SchemaItem

from forecastai.db.schema.tables import OWN_TABLES


def declared_schema(schema: str | None) -> sa.MetaData:
    metadata = sa.MetaData(schema=schema)
    text, number, day, moment = sa.Text(), sa.Double[float](), sa.Date(), sa.DateTime(timezone=True)
    json, count = JSONB(), sa.BigInteger()

    def table(role: str, key: list[str], required: dict, optional: dict, *more: SchemaItem) -> None:
        columns = []
        for name, kind in (required | optional).items():
            numbered = [sa.Identity(always=True)] if name in key and kind is count else []
            columns.append(sa.Column(name, kind, *numbered, nullable=name in optional))
        sa.Table(OWN_TABLES[role], metadata, *columns, sa.PrimaryKeyConstraint(*key), *more)

    row = {"unique_id": text, "date": day}
    methods = {"detection_method": text, "correction_method": text}
    figures = dict.fromkeys(("z_score", "lower_bound", "upper_bound", "expected"), number) | {"reason": text}
    decision = row | {"action": text, "author": text, "decided_at": moment}

    values = {"original_value": number, "corrected_value": number}
    table("outliers", list(row), row | values | methods, figures | {"run_id": count})
    table(
        "runs",
        ["run_id"],
        {
            "run_id": count,
            "started_at": moment,
            "status": text,
            "version": text,
            "as_of": day,
            "settings": json,
        },
        {
            "finished_at": moment,
            "scope": sa.ARRAY(text),
            "summary": json,
            "error": text,
            "catalog": sa.LargeBinary(),
            "memory": sa.LargeBinary(),
        },
    )
    table(
        "staging",
        [],
        row | {"run_id": count, "shard": sa.Integer()},
        {"qty": number, "stored": number, "place": count, "suggested": number} | methods | figures,
    )
    table(
        "overrides",
        list(row),
        decision | {"original_qty": number},
        {"value": number, "reason": text, "suggested_value": number, "suggested_by": text}
        | {"decision_id": count, "noted_by": text, "found_stale": sa.Boolean()},
    )
    table(
        "history",
        [*row, "change_id"],
        decision | {"change_id": count},
        {"value": number, "original_qty": number, "reason": text, "decision_id": count, "replaced": json},
        sa.Index("forecastai_override_history_by_decision", "decision_id"),
    )
    table(
        "decisions",
        ["decision_id"],
        {"decision_id": count, "author": text, "decided_at": moment},
        {"about": text, "undoes": count, "incident_id": count, "effects": json},
        sa.UniqueConstraint("undoes"),
        sa.Index("forecastai_decisions_by_author", "author", "decision_id"),
    )
    unique = sa.UniqueConstraint(*row, "kind")
    table(
        "events",
        [],
        {"date": day, "end_date": day, "kind": text},
        {"unique_id": text, "scope": json, "incident_id": count},
        unique,
    )
    table("attributes", ["scope", "name"], {"scope": json, "name": text}, {"value": text})
    table("series", ["unique_id"], {"unique_id": text, "attributes": json}, {})
    found = {"kind": text, "scope": json, "first_date": day, "last_date": day, "status": text}
    found |= {"series": count, "members": count, "repaired": sa.Boolean(), "current": sa.Boolean()}
    decided = {"decision": text, "decided_by": text, "decided_at": moment, "note": text}
    table("incidents", ["id"], {"id": count, "first_run": count} | found, {"factor": number} | decided)
    return metadata
