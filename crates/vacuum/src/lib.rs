//! VACUUM and ANALYZE as resumable state machines, for vacsim.
