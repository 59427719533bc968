//! What a diagnosis knows, with its evidence. [`words`](crate::words) puts each into a sentence.

mod answer;
mod cause;
mod caveat;
mod finding;
mod hang;
mod julia;

pub use answer::{Answer, Claim, Code, Nuance, Reason, Sender, Spot, Subject, Unexplained, Within};
pub use cause::{Checked, Event, NoBlock, Overflow, Proof, Site, Spill, Victim};
pub use caveat::{Caveat, UnnamedCode};
pub use finding::{Area, Ending, Finding, Poison, Protection, Region, Shared};
pub use hang::{Hang, Party};
pub use julia::{Finder, Harm, Holder, Injury, Key, Neighbour};
