/* Migrations run once each, and all or none. */
#include "daemon/store/schema.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CREATE "CREATE TABLE t (a); INSERT INTO t VALUES (1);"
#define CHANGE "UPDATE t SET a = a + 10;"
#define MIGRATIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct error error;

static struct sql open_at_first_version(void)
{
    struct sql sql = {0};
    assert_int_equal(sql_open(&sql, ":memory:", &error), 0);
    assert_int_equal(schema_migrate(&sql, MIGRATIONS(CREATE), &error), 0);
    return sql;
}

static int64_t number(struct sql *sql, const char *query)
{
    int64_t result;
    assert_int_equal(sql_number(sql, query, NULL, &result, &error), 0);
    return result;
}

static void only_the_missing_migrations_run(void **state)
{
    AUTO(sql_close) struct sql sql = open_at_first_version();
    assert_int_equal(schema_migrate(&sql, MIGRATIONS(CREATE, CHANGE), &error), 0);
    assert_int_equal(schema_migrate(&sql, MIGRATIONS(CREATE, CHANGE), &error), 0);
    assert_int_equal(number(&sql, "SELECT a FROM t"), 11);
    assert_int_equal(number(&sql, "PRAGMA user_version"), 2);
}

static void a_failed_migration_changes_nothing(void **state)
{
    AUTO(sql_close) struct sql sql = open_at_first_version();
    assert_true(schema_migrate(&sql, MIGRATIONS(CREATE, CHANGE, "DROP TABLE u;"), &error) < 0);
    assert_int_equal(number(&sql, "SELECT a FROM t"), 1);
    assert_int_equal(number(&sql, "PRAGMA user_version"), 1);
}

static void another_program_s_database_is_refused(void **state)
{
    AUTO(sql_close) struct sql sql = {0};
    assert_int_equal(sql_open(&sql, ":memory:", &error), 0);
    assert_int_equal(sql_script(&sql, "CREATE TABLE theirs (a)", &error), 0);
    assert_int_equal(schema_migrate(&sql, schema_migrations, &error), -EINVAL);
    assert_int_equal(number(&sql, "SELECT count(*) FROM sqlite_master"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_missing_migrations_run),
        cmocka_unit_test(a_failed_migration_changes_nothing),
        cmocka_unit_test(another_program_s_database_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
