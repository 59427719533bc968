//! Damaged cores and binaries give a report or an error, and never a panic.

use coroner::{Analyzer, Kind, Options};
use fastrand::Rng;

use crate::support::{Workshop, testdata};

#[test]
fn seeded_damage() {
    let workshop = Workshop::new();
    let originals = ["core.12653", "shop"].map(|name| (name, std::fs::read(testdata().join(name)).unwrap()));
    let rounds = std::env::var("CORONER_DAMAGE").map_or(1500, |rounds| rounds.parse().unwrap());
    let (mut explained, mut refused) = (0, 0);
    for seed in 0..rounds {
        let mut random = Rng::with_seed(seed);
        for (index, (name, original)) in originals.iter().enumerate() {
            let mut bytes = original.clone();
            // Most of a core is zeros that nothing reads.
            let used: Vec<_> =
                (0..bytes.len()).step_by(8).filter(|&at| bytes[at..].iter().take(8).any(|&byte| byte != 0)).collect();
            for _ in 0..if index as u64 == seed % 2 { random.usize(1..40) } else { 0 } {
                let at = (used[random.usize(..used.len())] + random.usize(..8)).min(bytes.len() - 1);
                let length = random.choice([1, 1, 1, 4, 8]).unwrap().min(bytes.len() - at);
                let byte = random.u8(..);
                bytes[at..at + length].fill(random.choice([0, 0xff, 0x7f, byte, byte]).unwrap());
            }
            if random.u8(..16) == 0 {
                bytes.truncate(random.usize(..bytes.len()) >> random.u8(..8));
            }
            std::fs::write(workshop.path(name), bytes).unwrap();
        }
        match Analyzer::new(Options::default()).unwrap().analyze(workshop.path("core.12653")) {
            Ok(report) => {
                explained +=
                    u64::from(report.crash.kind == Kind::NullDereference && !report.text().to_string().is_empty())
            }
            Err(_) => refused += 1,
        }
    }
    assert!(explained > rounds / 2 && refused > 0, "{explained} explained, {refused} refused");
}
