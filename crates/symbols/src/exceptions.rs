//! Where exceptions from a process's calls land.

use std::ops::Range;

use crate::AddressSpace;
use crate::cfi::LandingPads;

/// Reads each function's table once.
pub struct Exceptions<'a> {
    space: &'a AddressSpace<'a>,
    known: Vec<(Range<u64>, LandingPads)>,
}

impl<'a> Exceptions<'a> {
    /// Nothing is read yet.
    pub fn new(space: &'a AddressSpace<'a>) -> Self {
        Exceptions {
            space,
            known: Vec::new(),
        }
    }

    /// For the call that has the address `site`. `None` if the exception leaves the function.
    pub fn landing_pad(&mut self, site: u64) -> Option<u64> {
        let (binary, in_file) = self.space.binary_at(site)?;
        if !self.known.iter().any(|(part, _)| part.contains(&site)) {
            let part = self.space.function_extent(site);
            let part = part.filter(|part| part.contains(&site))?;
            let pads = binary.landing_pads(in_file).unwrap_or_default();
            self.known.push((part, pads));
        }
        let (_, pads) = self.known.iter().find(|(part, _)| part.contains(&site))?;
        Some(
            pads.of_call(in_file)?
                .wrapping_add(site.wrapping_sub(in_file)),
        )
    }
}
