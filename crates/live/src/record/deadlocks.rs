//! A command that takes several locks can deadlock with the recorded traffic. A DBA would run it again.

use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error};

/// Each try that fails has waited for `deadlock_timeout`, so after these the command is far from its time.
const TRIES: u32 = 20;

/// Runs SQL, and again if a deadlock has undone it. In a transaction block more was undone, so the deadlock is final.
pub(super) async fn execute(client: &Client, sql: &str) -> Result<(), Error> {
    let is = |outcome: &Result<(), Error>, code| outcome.as_ref().is_err_and(|error| error.code() == Some(&code));
    let mut outcome = client.batch_execute(sql).await;
    for _ in 1..TRIES {
        if !is(&outcome, SqlState::T_R_DEADLOCK_DETECTED) {
            break;
        }
        let again = client.batch_execute(sql).await;
        if is(&again, SqlState::IN_FAILED_SQL_TRANSACTION) {
            break;
        }
        outcome = again;
    }
    outcome
}

#[cfg(test)]
mod tests {
    use tokio_postgres::NoTls;

    use super::*;
    use crate::cluster::{Binaries, Cluster, ClusterOptions};

    #[tokio::test]
    async fn a_deadlock_is_tried_again_but_not_for_ever_nor_in_a_transaction() {
        let cluster = Cluster::start(Binaries::find(None, None).unwrap(), &ClusterOptions::default()).unwrap();
        let (client, connection) = cluster.config().dbname("postgres").connect(NoTls).await.unwrap();
        tokio::spawn(connection);
        let deadlock = Some(SqlState::T_R_DEADLOCK_DETECTED);
        for (begin, deadlocks, error, tries) in
            [("", 2, None, 3), ("", 1000, deadlock.clone(), TRIES), ("BEGIN", 1, deadlock, 1)]
        {
            execute(&client, "CREATE SEQUENCE tries").await.unwrap();
            execute(&client, begin).await.unwrap();
            let sql =
                format!("DO $$ BEGIN IF nextval('tries') <= {deadlocks} THEN RAISE deadlock_detected; END IF; END $$");
            assert_eq!(execute(&client, &sql).await.err().and_then(|error| error.code().cloned()), error);
            execute(&client, "ROLLBACK").await.unwrap();
            assert_eq!(
                client.query_one("SELECT currval('tries')", &[]).await.unwrap().get::<_, i64>(0),
                i64::from(tries)
            );
            execute(&client, "DROP SEQUENCE tries").await.unwrap();
        }
    }
}
