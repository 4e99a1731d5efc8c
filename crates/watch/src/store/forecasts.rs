//! Forecasts and their scores.

use rusqlite::params;

use super::{Entry, Store, from_json, part, to_json};
use crate::error::Result;
use crate::forecast::{Forecast, Scored};
use crate::schedule::JITTER_S;

impl Store {
    pub(crate) fn add_forecasts(&self, server: &Entry, forecasts: &[Forecast]) -> Result<()> {
        let transaction = self.begin()?;
        for forecast in forecasts {
            transaction.execute(
                "INSERT INTO forecast (server, at_s, length_s, body) VALUES (?1, ?2, ?3, ?4)",
                params![server.id, forecast.at_s, forecast.length_s, part::pack(&to_json(forecast))?],
            )?;
        }
        Ok(transaction.commit()?)
    }

    pub(crate) fn add_score(&self, server: &Entry, forecast: &Forecast, scored: &Scored) -> Result<()> {
        let sql = "UPDATE forecast SET score = ?4 WHERE server = ?1 AND at_s = ?2 AND length_s = ?3";
        self.connection.execute(sql, params![server.id, forecast.at_s, forecast.length_s, to_json(scored)])?;
        Ok(())
    }

    pub(crate) fn last_forecast_at_s(&self, server: &Entry) -> Result<Option<f64>> {
        let sql = "SELECT max(at_s) FROM forecast WHERE server = ?1 AND at_s <= ?2";
        Ok(self.connection.query_row(sql, params![server.id, server.last_at_s()], |row| row.get(0))?)
    }

    /// The longest of those that were made last.
    pub(crate) fn last_forecast(&self, server: &Entry) -> Result<Option<Forecast>> {
        let clause = "AND at_s <= ?2 ORDER BY at_s DESC, length_s DESC LIMIT 1";
        Ok(self.forecasts(clause, params![server.id, server.last_at_s()])?.pop())
    }

    /// Those without a score whose time had passed by `now_s`.
    pub(crate) fn unscored_forecasts(&self, server: &Entry, now_s: f64) -> Result<Vec<Forecast>> {
        self.forecasts("AND score IS NULL AND at_s + length_s <= ?2", params![server.id, now_s + JITTER_S])
    }

    /// The time and the length of each forecast since `from_s` that has a score: the shortest first, and then the latest.
    pub(crate) fn scored_times(&self, server: &Entry, from_s: f64) -> Result<Vec<(f64, f64)>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT at_s, length_s FROM forecast WHERE server = ?1 AND at_s >= ?2 AND score ->> 'figures' > 0
            ORDER BY length_s, at_s DESC",
        )?;
        statement.query_and_then(params![server.id, from_s], |row| Ok(row.try_into()?))?.collect()
    }

    pub(crate) fn scored_forecast(&self, server: &Entry, at_s: f64, length_s: f64) -> Result<(Forecast, Scored)> {
        let sql = "SELECT body, score FROM forecast WHERE server = ?1 AND at_s = ?2 AND length_s = ?3";
        let (body, score): (Vec<u8>, String) =
            self.connection.query_row(sql, params![server.id, at_s, length_s], |row| row.try_into())?;
        Ok((from_json(&part::unpack(&body)?)?, from_json(&score)?))
    }

    fn forecasts(&self, clause: &str, values: impl rusqlite::Params) -> Result<Vec<Forecast>> {
        let mut statement =
            self.connection.prepare_cached(&format!("SELECT body FROM forecast WHERE server = ?1 {clause}"))?;
        statement.query_and_then(values, |row| from_json(&part::unpack(&row.get::<_, Vec<u8>>(0)?)?))?.collect()
    }

    /// The length and the score of the last so many forecasts of each length: the shortest first, and then the latest.
    pub(crate) fn scores(&self, server: &Entry, most: u32) -> Result<Vec<(f64, Scored)>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT length_s, score FROM (
                SELECT length_s, score, row_number() OVER (PARTITION BY length_s ORDER BY at_s DESC) AS rank
                FROM forecast WHERE server = ?1 AND score ->> 'figures' > 0)
            WHERE rank <= ?2 ORDER BY length_s, rank",
        )?;
        let scores = statement
            .query_and_then(params![server.id, most], |row| Ok((row.get(0)?, from_json(&row.get::<_, String>(1)?)?)))?;
        scores.collect()
    }
}
