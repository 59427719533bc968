//! Call frame information: `.eh_frame`, `.debug_frame` and Apple's compact table.

mod compact;
mod landing_pads;
mod row;
mod tables;

pub(crate) use landing_pads::LandingPads;
pub use row::{Cfa, Recovery, Row};
pub(crate) use tables::Tables;
