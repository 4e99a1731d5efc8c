//! What is read of SQL as people write it.

use vacsim_migration::{Action, Batches, Effect, Lock, Reader};

fn effects(sql: &str) -> Vec<Effect> {
    Reader::default().read(sql).into_iter().flat_map(|statement| statement.effects).collect()
}

fn actions(sql: &str) -> Vec<Action> {
    effects(sql)
        .into_iter()
        .filter_map(|it| if let Effect::OnTable(_, action) = it { Some(action) } else { None })
        .collect()
}

fn is_unread(effect: &Effect) -> bool {
    matches!(effect, Effect::Unread(_) | Effect::OnTable(_, Action::Unread(_)))
}

#[test]
fn what_does_not_bear_on_vacuum_is_passed_over() {
    for sql in [
        "GRANT SELECT ON t TO app",
        "COMMENT ON TABLE t IS 'DROP TABLE t; it''s'",
        "CREATE TYPE mood AS ENUM ('a', 'b')",
        "CREATE OR REPLACE VIEW v AS SELECT * FROM t",
        "CREATE FUNCTION f() RETURNS void AS $f$ BEGIN DELETE FROM t; END $f$ LANGUAGE plpgsql",
        "/* TRUNCATE t; /* nested */ */ SELECT 1",
    ] {
        assert_eq!(effects(sql), [], "{sql}");
    }
}

#[test]
fn what_might_bear_on_it_is_named() {
    for sql in [
        "DO $$ BEGIN EXECUTE 'TRUNCATE ' || name; END $$",
        "ALTER TABLE t DETACH PARTITION t_1",
        "MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN DELETE",
        "CALL unknown()",
        "UPDATE t SET a = 'never closed",
        "FROBNICATE t",
    ] {
        assert!(effects(sql).iter().any(is_unread), "{sql}");
    }
}

#[test]
fn an_index_comes_from_a_statement_or_a_constraint() {
    for (sql, column, unique, lock) in [
        (
            "create index concurrently if not exists i on only s.t using btree (A desc nulls last)",
            "a",
            false,
            Lock::Concurrent,
        ),
        (r#"CREATE UNIQUE INDEX ON t ("A" text_pattern_ops) INCLUDE (b) WHERE c IS NULL"#, "A", true, Lock::Blocking),
        ("ALTER TABLE t ADD CONSTRAINT k UNIQUE (a)", "a", true, Lock::Blocking),
        ("ALTER TABLE t ADD PRIMARY KEY (a)", "a", true, Lock::Blocking),
        ("ALTER TABLE t ADD COLUMN a int UNIQUE", "a", true, Lock::Blocking),
    ] {
        let Some(Action::AddIndex(index, its_lock)) = actions(sql).pop() else { panic!("{sql}") };
        assert_eq!((index.columns, index.unique, its_lock), (vec![column.to_owned()], unique, lock), "{sql}");
    }
}

#[test]
fn a_new_column_rewrites_the_table_only_if_each_row_needs_a_value_of_its_own() {
    for (definition, rewrites) in [
        ("text", false),
        ("int NOT NULL DEFAULT 0", false),
        ("timestamptz DEFAULT now()", false),
        ("uuid DEFAULT gen_random_uuid()", true),
        ("bigserial", true),
        ("int GENERATED ALWAYS AS (b + 1) STORED", true),
    ] {
        let all = actions(&format!("ALTER TABLE t ADD a {definition}"));
        assert!(matches!(&all[0], Action::AddColumn(column) if column.rewrites == rewrites), "{definition}");
    }
}

#[test]
fn a_loop_gives_the_size_of_a_batch_and_the_pause() {
    let all = actions(
        "DO $$ BEGIN LOOP
           DELETE FROM t WHERE id IN (SELECT id FROM t WHERE done IS NOT NULL LIMIT 500);
           EXIT WHEN NOT FOUND; COMMIT; PERFORM pg_sleep(2);
         END LOOP; END $$",
    );
    let [Action::Delete(rows)] = &all[..] else { panic!("{all:?}") };
    assert_eq!(rows.batches, Some(Batches { rows: 500, pause_s: 2.0 }));
}

#[test]
fn a_comment_gives_the_share_of_the_rows() {
    let all = actions("-- vacsim: 10%\nDELETE FROM t WHERE is_old(id);");
    assert!(matches!(&all[..], [Action::Delete(rows)] if rows.share == Some(0.1)), "{all:?}");
}

#[test]
fn the_way_down_is_left_out() {
    for sql in [
        "-- +goose Up\nTRUNCATE t;\n-- +goose Down\nDROP TABLE t;",
        "-- migrate:up\nTRUNCATE t;\n-- migrate:down\nDROP TABLE t;",
    ] {
        assert_eq!(actions(sql), [Action::Truncate]);
    }
}

#[test]
fn no_part_of_a_migration_is_a_failure() {
    let sql = "DO $$ DECLARE n int := 1; BEGIN WHILE n < 9 LOOP IF n > 2 THEN UPDATE \"é\" SET a = E'\\'' WHERE id \
               BETWEEN n AND n + 2; END IF; END LOOP; END $$; ALTER TABLE t ADD a int CHECK (a > 0), SET (fillfactor = 9);";
    for (at, _) in sql.char_indices() {
        effects(&sql[..at]);
        effects(&sql[at..]);
    }
}
