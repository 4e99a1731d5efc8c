//! Dates, growth, scheduled work and migrations.
