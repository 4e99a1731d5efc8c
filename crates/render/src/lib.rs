//! Text, CSV, charts and HTML for vacsim's results.
