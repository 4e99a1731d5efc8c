//! Tests of the store over days and months of made-up samples. The command's own tests use real servers.

mod changes;
mod forecasts;
mod made_up;
mod past;
mod store;
