//! Coroner's diagnosis: the original fault, its kind and its culprit
