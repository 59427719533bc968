//! Where exceptions land, from the table that C++ and Rust give each function with cleanups.

use std::ops::Range;

use gimli::{Reader as _, constants};

use crate::Reader;

/// More calls than the largest function that is decoded has room for.
const MOST_SITES: usize = 1 << 18;

/// Those of one function, or of one part of it.
#[derive(Debug, Default)]
pub(crate) struct LandingPads {
    /// Runs of calls with their pad, in order of address.
    sites: Vec<(Range<u64>, u64)>,
}

impl LandingPads {
    /// `function` is the address that the table's distances are from.
    pub(super) fn parse(mut table: Reader, function: u64) -> gimli::Result<LandingPads> {
        let mut pads = LandingPads::default();
        // No compiler gives the pads a base of their own, unless it splits functions into sections.
        if table.read_u8()? != constants::DW_EH_PE_omit.0 {
            return Ok(pads);
        }
        if table.read_u8()? != constants::DW_EH_PE_omit.0 {
            let _types = table.read_uleb128()?;
        }
        let encoding = constants::DwEhPe(table.read_u8()?);
        let length = table.read_uleb128()?;
        table.truncate(length as usize)?;
        for _ in 0..MOST_SITES {
            if table.is_empty() {
                break;
            }
            let mut number = || match encoding {
                constants::DW_EH_PE_uleb128 => table.read_uleb128(),
                constants::DW_EH_PE_udata4 | constants::DW_EH_PE_sdata4 => {
                    table.read_u32().map(u64::from)
                }
                _ => Err(gimli::Error::UnknownPointerEncoding(encoding)),
            };
            let (start, size, pad) = (function.wrapping_add(number()?), number()?, number()?);
            let _action = table.read_uleb128()?;
            if pad != 0 {
                let calls = start..start.wrapping_add(size);
                pads.sites.push((calls, function.wrapping_add(pad)));
            }
        }
        Ok(pads)
    }

    /// Where an exception from the call that has the address `site` lands.
    pub fn of_call(&self, site: u64) -> Option<u64> {
        let next = self.sites.partition_point(|(calls, _)| calls.end <= site);
        let (calls, pad) = self.sites.get(next)?;
        calls.contains(&site).then_some(*pad)
    }
}
