//! Which thread a lock means. One in a container knows itself by another id than a tracer outside.

use std::collections::BTreeMap;
use std::ops::Range;

use cpu::{Memory, Reg};
use program::{Program, Thread};
use rustc_hash::FxHashSet;
use symbols::AddressSpace;

use super::Owners;

/// glibc's record of a thread has at least so many bytes. It starts at the thread pointer on x86, and
/// ends there elsewhere.
const DESCRIPTOR: u64 = 1792;
const LARGEST_DESCRIPTOR: u64 = 2400;
/// Where it has had the id on x86-64, in every version.
const OWN_ID: u64 = 0x2d0;
/// Where the record has no control block in it.
const OWN_ID_ELSEWHERE: u64 = 0xd0;

fn descriptor(thread: Thread) -> Option<Range<u64>> {
    let cpu = thread.space().cpu;
    let registers = &thread.record().registers;
    // A worker of io_uring has the thread pointer of the thread that it works for, and no stack.
    let pointer = registers
        .get(Reg::THREAD)
        .filter(|_| registers.get(cpu.sp) != Some(0))?;
    Some(match cpu.thread_pointer_points_to_itself {
        true => pointer..pointer.checked_add(DESCRIPTOR)?,
        false => pointer.checked_sub(LARGEST_DESCRIPTOR)?..pointer,
    })
}

/// The threads, by libc's records of them.
pub(crate) struct Handles<'p> {
    space: &'p AddressSpace<'p>,
    /// In order of address. All are equally long.
    described: Vec<(Range<u64>, u64)>,
    /// The ids of those that have no thread pointer, because they could not be stopped.
    undescribed: FxHashSet<u64>,
}

impl<'p> Handles<'p> {
    pub fn of(program: &'p Program<'p>) -> Self {
        let mut handles = Handles {
            space: program.space,
            described: Vec::new(),
            undescribed: FxHashSet::default(),
        };
        for thread in program.threads() {
            let id = thread.record().id;
            match descriptor(thread) {
                Some(record) => handles.described.push((record, id)),
                None => _ = handles.undescribed.insert(id),
            }
        }
        handles.described.sort_by_key(|(record, _)| record.start);
        handles
    }

    /// The id of the thread whose record has `address`, as it has its `pthread_t`.
    pub fn described_at(&self, address: u64) -> Option<u64> {
        let first = self
            .described
            .partition_point(|(record, _)| record.end <= address);
        let (record, id) = self.described.get(first)?;
        record.contains(&address).then_some(*id)
    }

    pub fn lacks_record_of(&self, id: u64) -> bool {
        self.undescribed.contains(&id)
    }

    /// The id of the thread with this `pthread_t`. Without a thread pointer, the record says that.
    pub fn thread(&self, pthread: u64) -> Option<u64> {
        if let Some(id) = self.described_at(pthread) {
            return Some(id);
        }
        let cpu = self.space.cpu;
        let offset = if cpu.thread_pointer_points_to_itself {
            OWN_ID
        } else {
            OWN_ID_ELSEWHERE
        };
        let id = self.space.integer(pthread.wrapping_add(offset), 4)?;
        (cpu.word == 8 && self.lacks_record_of(id)).then_some(id)
    }
}

/// The dump's id for each id that the process knows.
pub(crate) struct Ids {
    known: BTreeMap<u64, u64>,
    /// Whether every thread of the process is among them.
    are_all: bool,
}

impl Ids {
    pub fn of(program: &Program) -> Ids {
        let dump = program.space.dump;
        let mut ids = Ids {
            known: BTreeMap::new(),
            are_all: dump.capabilities.has_heap
                && dump.flaws.iter().all(|it| !it.may_hide_threads()),
        };
        for thread in program.threads() {
            let id = thread.record().id;
            let own = own_id(thread);
            ids.are_all &= own.is_some() || thread.record().registers.get(dump.cpu.sp) == Some(0);
            ids.known.insert(own.unwrap_or(id), id);
        }
        ids
    }

    pub fn live(&self, recorded: u64) -> Option<u64> {
        self.known.get(&recorded).copied()
    }

    pub fn owner(&self, recorded: u64, waiter: u64) -> Owners {
        match (self.live(recorded), self.known.first_key_value()) {
            (Some(id), _) => Owners::These(vec![id]),
            (None, Some((&lowest, _))) if self.are_all && recorded > lowest => {
                Owners::Gone(recorded)
            }
            // The first thread of a fork may have the lock under the id that it had before.
            (None, Some((_, &first))) if self.are_all && waiter == first => {
                Owners::Inherited(recorded)
            }
            _ => Owners::Unknown,
        }
    }
}

fn own_id(thread: Thread) -> Option<u64> {
    let (space, id) = (thread.space(), thread.record().id);
    let record = descriptor(thread)?;
    let bytes = space.bytes(record.start, (record.end - record.start) as usize)?;
    if bytes.chunks_exact(4).any(|it| cpu::little_endian(it) == id) {
        return Some(id);
    }
    let is_known_layout = space.cpu.thread_pointer_points_to_itself && space.cpu.word == 8;
    space
        .integer(record.start + OWN_ID, 4)
        .filter(|&it| is_known_layout && it != 0)
}
