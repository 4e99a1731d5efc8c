//! PostgreSQL's vocabulary for vacsim: blocks, XIDs, time, settings and version rules.
