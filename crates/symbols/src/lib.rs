//! Coroner's module list, symbol tables and DWARF reader
