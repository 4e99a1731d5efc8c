//! Findings, comparisons, sweeps and tuning on top of vacsim.
