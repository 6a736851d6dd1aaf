from importlib import import_module

from substrate.db.columns import metadata
from substrate.db.projections import load_projections

SQL_TYPES = {"integer": "BIGINT", "smallint": "BIGINT", "bytea": "BLOB", "ARRAY": "ARRAY"}


async def test_each_declared_row_agrees_with_the_migrations(store):
    load_projections()
    import_module("api.app")
    stored = await store.sql(
        "SELECT table_name, column_name, data_type, is_nullable = 'YES', is_generated = 'ALWAYS' "
        "FROM information_schema.columns JOIN pg_tables ON tablename = table_name "
        "WHERE table_schema = 'public'"
    )
    known = {(table, column): rest for table, column, *rest in stored}
    tables = [each for each in metadata.tables.values() if each.name in dict(known.keys())]
    assert len(tables) > 50
    for column in (column for table in tables for column in table.c):
        kind, may_be_null, is_generated = known[column.table.name, column.name]
        expected = "DATETIME" if "timestamp" in kind else SQL_TYPES.get(kind, kind.upper())
        assert str(column.type) == expected, column
        assert column.nullable == may_be_null or kind == "jsonb" or is_generated, column
