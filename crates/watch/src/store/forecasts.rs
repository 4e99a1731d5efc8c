//! Forecasts and their scores.
