//! `vacsim watch` on real servers.
