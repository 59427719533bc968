//! The whole command line, read from the top of the first thread's stack.
//!
//! From low to high: argc, argv, null, envp, null, the auxiliary vector, 16 random bytes, the strings.

use cpu::{Memory, little_endian};

use super::Auxv;

/// Linux's own limit on one argument.
const LONGEST_ARGUMENT: usize = 128 << 10;
/// Linux's own limit on all arguments and the environment together.
const LARGEST_BLOCK: usize = 6 << 20;
/// More than the auxiliary vector and its padding can take.
const VECTOR_WINDOW: u64 = 1024;

pub(crate) fn arguments(memory: &dyn Memory, auxv: &Auxv, word: u8) -> Option<Vec<String>> {
    let step = u64::from(word);
    let strings = auxv.random()?;
    let vector = find_vector(memory, auxv, word)?;
    // Pointers are large and terminators are zero, so the first small number below the vector is argc.
    let below = (1..LARGEST_BLOCK as u64 / step).map_while(|words| {
        let address = vector.checked_sub(words * step)?;
        Some((address, memory.integer(address, word)?))
    });
    let (address, count) =
        below.into_iter().find(|&(address, value)| (1..(vector - address) / step).contains(&value))?;
    let argv = memory.bytes(address + step, (count * step) as usize)?;
    let mut pointers: Vec<_> = argv.chunks_exact(word.into()).map(little_endian).collect();
    // A program that renames itself clears these or points them elsewhere.
    if pointers.iter().any(|&pointer| pointer < strings) {
        return None;
    }
    // getopt reorders the pointers, but not the strings.
    pointers.sort_unstable();
    let mut room = LARGEST_BLOCK;
    let argument = |pointer| {
        let bytes = memory.c_string(pointer, LONGEST_ARGUMENT)?;
        room = room.checked_sub(bytes.len())?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    pointers.into_iter().map(argument).collect()
}

fn find_vector(memory: &dyn Memory, auxv: &Auxv, word: u8) -> Option<u64> {
    let step = u64::from(word);
    let top = auxv.random()? / step * step;
    // Only the keys are compared: a dynamic linker that is run as a program rewrites some values.
    let is_vector = |start: &u64| {
        let mut keys = (0..).zip(auxv.words()).step_by(2);
        keys.all(|(index, &key)| memory.integer(start.wrapping_add(index * step), word) == Some(key))
    };
    (0..VECTOR_WINDOW / step).filter_map(|words| top.checked_sub(words * step)).find(is_vector)
}
