//! A post-mortem crash analyzer: says what went wrong, which value caused it and where that value came from
