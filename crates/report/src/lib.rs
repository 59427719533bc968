//! Coroner's report types, their JSON Schema and their text view
