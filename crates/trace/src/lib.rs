//! Reading PostgreSQL's logs, settings and statistics for vacsim.
