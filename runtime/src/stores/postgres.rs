//! PostgreSQL's dialect.

use sqlx::Postgres;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError, PgPoolOptions};
use tracing::subscriber::NoSubscriber;

use super::database::{Database, Driver, Fault, Statement, Value, sqlx_calls};

impl Database for Postgres {}

impl Driver for Postgres {
    type Refusal = PgDatabaseError;

    const MIGRATIONS: [&'static str; 1] = [include_str!("migrations/postgres-1.sql")];
    const KEY_MIGRATIONS: [&'static str; 1] = [include_str!("migrations/postgres-keys-1.sql")];
    const COUNT_TABLES: &'static str = "SELECT count(*) FROM pg_class WHERE pg_table_is_visible(oid) AND relname = ";
    const FLUSH_LOG: Option<&'static str> = None;
    const NOW: &'static str = "(date_part('epoch', now()) * 1000000)::bigint";
    // A queue's statistics are always stale, and could make each read sort a backlog in place of walking the index.
    // Compiling a statement over one would take longer than running it.
    const BEGIN_READ: &'static str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
        SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL jit = off; SET LOCAL enable_sort = off";
    const BEGIN_WRITE: &'static str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
        SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL jit = off";
    // Locks with two numbers are apart from those with one, which keys use.
    const EXCLUDE_OTHERS: Option<&'static str> = Some("SELECT pg_advisory_xact_lock(1702258030, 1953721705)");
    const STAGE: &'static str = "WITH locked AS MATERIALIZED (SELECT pg_advisory_xact_lock($1)) \
        INSERT INTO eventsmith_outbox (key_hash, staged_at, format, topic, key, payload, headers) \
        SELECT $1, $2, $3, $4, $5, $6, $7 FROM locked";
    const RECORD_ONE: &'static str = "INSERT INTO eventsmith_inbox (consumer_group, topic, source, event_id, handled_at) \
        VALUES ($1, $2, $3, $4, CASE WHEN $5 = 0 THEN (date_part('epoch', now()) * 1000000)::bigint END) \
        ON CONFLICT DO NOTHING";
    const RECORD_MANY: &'static str = "INSERT INTO eventsmith_inbox (consumer_group, topic, source, event_id, handled_at) \
        SELECT $1, $2, value ->> 0, value ->> 1, \
            CASE value ->> 2 WHEN '0' THEN (date_part('epoch', now()) * 1000000)::bigint END \
        FROM jsonb_array_elements($3::jsonb) ON CONFLICT DO NOTHING RETURNING source, event_id";
    const IMPATIENT: Option<&'static str> = Some("SET LOCAL lock_timeout = '100ms'");
    // After an error that a handler swallowed, COMMIT rolls back and reports success. Any other statement fails.
    const COMMIT_AND_BEGIN: &'static str = "SET CONSTRAINTS ALL IMMEDIATE; COMMIT AND CHAIN";
    const VACUUM_OUTBOX: Option<&'static str> = Some("VACUUM (SKIP_LOCKED, TRUNCATE false) eventsmith_outbox");
    const WRITERS: usize = usize::MAX;

    fn among(parameter: usize) -> String {
        format!("= ANY(${parameter})")
    }

    fn fault(code: &str) -> Option<Fault> {
        match code {
            "40001" | "40P01" => Some(Fault::Conflict),
            "55P03" => Some(Fault::Locked),
            // A standby after a failover, a session that was ended, a full disk, too many connections.
            "25006" | "25P03" | "25P04" | "53100" | "53300" | "58030" => Some(Fault::Unavailable),
            _ => (code.starts_with("08") || code.starts_with("57P")).then_some(Fault::Unavailable),
        }
    }

    fn options(url: &str, _: bool) -> sqlx::Result<(PgPoolOptions, PgConnectOptions)> {
        // sqlx logs the value of a parameter that it does not know, and that may be a password.
        let options: PgConnectOptions = tracing::subscriber::with_default(NoSubscriber::new(), || url.parse())?;
        // PgBouncer turns away a client that sets this, and it has been the default since PostgreSQL 12.
        Ok((PgPoolOptions::new(), options.extra_float_digits(None)))
    }

    sqlx_calls!(std::convert::identity);
}
