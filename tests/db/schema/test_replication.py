"""Upgrades and runs on a database that other databases follow by logical replication."""

import itertools

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from forecastai.db import embedded
from tests.database import Database, cli, config_file, wait_until
from tests.db.schema.test_migrations import THEIR_OUTLIERS
from tests.samples import steady

PLAIN = "CREATE TABLE demand_actuals (unique_id text, date date, qty float8, PRIMARY KEY (unique_id, date))"
PARTITIONED = f"""{PLAIN} PARTITION BY RANGE (date);
    CREATE TABLE early PARTITION OF demand_actuals FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
    CREATE TABLE late PARTITION OF demand_actuals DEFAULT"""
INHERITED = f"{PLAIN}; CREATE TABLE child (PRIMARY KEY (unique_id, date)) INHERITS (demand_actuals)"
COLUMNS = (
    "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'public'"
)

_numbers = itertools.count()


@pytest.fixture(scope="module")
def logical(tmp_path_factory, binaries):
    """A server that can publish, which takes a restart."""
    folder = tmp_path_factory.mktemp("logical")
    with embedded.serve(folder, binaries) as conninfo, psycopg.connect(conninfo, autocommit=True) as admin:
        for setting in ("wal_level = logical", "fsync = off", "wal_retrieve_retry_interval = '20ms'"):
            admin.execute(f"ALTER SYSTEM SET {setting}")
    with (
        embedded.serve(folder, binaries) as conninfo,
        Database(conninfo_to_dict(conninfo)["host"], "postgres") as admin,
    ):
        yield admin


@pytest.fixture
def pair(logical):
    """A function that makes a publisher and its subscriber, both with these tables."""
    names = [f"{side}_{next(_numbers)}" for side in ("publisher", "subscriber")]
    for name in names:
        logical.sql(f"CREATE DATABASE {name}")
    with Database(logical.host, names[0]) as publisher, Database(logical.host, names[1]) as subscriber:

        def replicate(tables, published):
            publisher.sql(f"{tables}; CREATE PUBLICATION p FOR {published}")
            # On one server, CREATE SUBSCRIPTION would wait for itself while it made the slot.
            publisher.sql(f"SELECT pg_create_logical_replication_slot('{subscriber.name}', 'pgoutput')")
            subscriber.sql(
                f"""{tables}; CREATE SUBSCRIPTION {subscriber.name} CONNECTION '{publisher.url}'
                    PUBLICATION p WITH (create_slot = false, copy_data = false)"""
            )
            return publisher, subscriber

        yield replicate
        for (name,) in subscriber.sql(
            "SELECT subname FROM pg_subscription WHERE subname = current_database()"
        ):
            subscriber.sql(f"DROP SUBSCRIPTION {name}")


def statements(message):
    return "\n".join(line for line in message.splitlines() if line.endswith(";"))


def upgrade_as_told(publisher, subscriber, *options):
    before = sorted(publisher.sql(COLUMNS))
    stopped = publisher.cli("db", "upgrade", *options)
    assert (stopped.code, "--subscribers-ready" in stopped.err) == (1, True), stopped.err
    assert stopped.err.startswith("Error: Nothing was changed.")
    assert sorted(publisher.sql(COLUMNS)) == before
    subscriber.sql(statements(stopped.err))
    publisher.ok("db", "upgrade", "--subscribers-ready", *options)
    publisher.ok("db", "upgrade", *options)
    return stopped.err


def follows(subscriber, publisher, query="SELECT * FROM demand_actuals ORDER BY date"):
    return wait_until(lambda: subscriber.sql(query) == publisher.sql(query), 20)


def skip_before_15(database):
    if database.connection.info.server_version < 150_000:
        pytest.skip("column lists, row filters and whole schemas came with PostgreSQL 15")


@pytest.mark.parametrize(
    ("tables", "published"),
    [
        (PLAIN, "TABLE demand_actuals"),
        (PARTITIONED, "TABLE demand_actuals"),
        (PARTITIONED, "TABLE demand_actuals WITH (publish_via_partition_root)"),
        (PARTITIONED, "TABLE early, late"),
        (INHERITED, "TABLE demand_actuals"),
        (f"{PLAIN}; {THEIR_OUTLIERS}", "TABLE demand_actuals, detected_outliers"),
        (PLAIN, "TABLES IN SCHEMA public"),
    ],
    ids=["plain", "partitioned", "by root", "partitions", "inherited", "outliers", "schema"],
)
def test_a_subscriber_that_does_as_told_keeps_following(logical, pair, tables, published):
    if "SCHEMA" in published:
        skip_before_15(logical)
    publisher, subscriber = pair(tables, published)
    upgrade_as_told(publisher, subscriber)
    publisher.insert(steady(spikes=[5]))
    assert publisher.run()["points_changed"] == 1
    assert follows(subscriber, publisher)
    if "detected_outliers" in published:
        assert follows(subscriber, publisher, "TABLE detected_outliers")


def test_a_subscriber_of_all_tables_gets_ours_too(pair, tmp_path):
    publisher, subscriber = pair(PLAIN, "ALL TABLES")
    config = ("--config", config_file(tmp_path, {"own_schema": "Our Own"}))
    assert "REFRESH PUBLICATION" in upgrade_as_told(publisher, subscriber, *config)
    subscriber.sql(f"ALTER SUBSCRIPTION {subscriber.name} REFRESH PUBLICATION")
    publisher.insert(steady(spikes=[5]))
    publisher.run(*config)
    publisher.ok("outliers", "override", "A", "2020-06-01", "--keep", *config)
    assert follows(subscriber, publisher)
    for table in ("detected_outliers", "forecastai_runs", "forecastai_overrides"):
        assert follows(subscriber, publisher, f'TABLE "Our Own".{table}')


def test_a_column_list_keeps_the_new_column_from_subscribers(logical, pair):
    skip_before_15(logical)
    publisher, subscriber = pair(PLAIN, "TABLE demand_actuals (unique_id, date, qty)")
    publisher.ok("db", "upgrade")
    publisher.insert(steady(spikes=[5]))
    publisher.run()
    publisher.sql("UPDATE demand_actuals SET qty = 1 WHERE date = '2020-01-01'")
    assert follows(subscriber, publisher, "SELECT date, qty FROM demand_actuals ORDER BY date")


def test_a_publication_of_other_tables_stops_nothing(bare):
    bare.sql(f"{PLAIN}; CREATE TABLE orders (id int); CREATE PUBLICATION p FOR TABLE orders")
    bare.ok("db", "upgrade")


def test_the_owner_of_a_published_table_is_told_to_start_with_the_subscribers(bare):
    role = f"{bare.name}_role"
    bare.sql(f"{PLAIN}; CREATE PUBLICATION p FOR TABLE demand_actuals")
    bare.sql(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}")
    refused = cli("db", "upgrade", "--database-url", bare.url_for(role))
    assert (refused.code, "subscribers first" in refused.err) == (1, True)
    bare.sql(statements(refused.err))
    assert cli("db", "upgrade", "--database-url", bare.url_for(role)).code == 0


@pytest.mark.parametrize("tables", [PLAIN, PARTITIONED, INHERITED], ids=["plain", "partitioned", "inherited"])
def test_a_table_with_no_replica_identity_is_refused_until_it_has_one(bare, tables):
    bare.sql(tables.replace(", PRIMARY KEY (unique_id, date)", ""))
    bare.ok("db", "upgrade")
    bare.insert(steady(spikes=[5]))
    bare.sql("CREATE PUBLICATION p FOR TABLE demand_actuals")
    refused = bare.cli("db", "upgrade", "--subscribers-ready")
    for done in (refused, bare.cli("outliers", "run")):
        assert (done.code, "REPLICA IDENTITY FULL" in done.err) == (1, True)
    assert "REPLICA IDENTITY FULL" in bare.cli("outliers", "run", "--dry-run").err
    bare.sql(statements(refused.err))
    bare.ok("db", "upgrade")
    assert bare.run()["points_changed"] == 1


def test_a_publication_of_inserts_needs_no_replica_identity(db):
    db.sql("ALTER TABLE demand_actuals REPLICA IDENTITY NOTHING")
    db.sql("CREATE PUBLICATION p FOR TABLE demand_actuals WITH (publish = 'insert, delete')")
    db.insert(steady(spikes=[5]))
    db.ok("db", "upgrade")
    assert db.run()["points_changed"] == 1


def test_an_adopted_outlier_table_needs_a_replica_identity_too(bare):
    bare.sql(THEIR_OUTLIERS.replace("PRIMARY KEY", ""))
    bare.sql("CREATE PUBLICATION p FOR TABLE detected_outliers WITH (publish = 'insert, delete')")
    refused = bare.cli("db", "upgrade", "--subscribers-ready")
    assert statements(refused.err) == "ALTER TABLE public.detected_outliers REPLICA IDENTITY FULL;"


@pytest.mark.parametrize("narrowed", ["(unique_id, qty)", "WHERE (qty > 0)"])
def test_a_column_list_or_filter_that_does_not_suit_the_replica_identity_is_refused(db, narrowed):
    skip_before_15(db)
    db.insert(steady(spikes=[5]))
    db.sql(f"CREATE PUBLICATION p FOR TABLE demand_actuals {narrowed}")
    for command in (("db", "upgrade"), ("outliers", "run"), ("outliers", "run", "--dry-run")):
        assert "A publication makes the server refuse updates" in db.cli(*command).err
