//! Coroner's stack walker
