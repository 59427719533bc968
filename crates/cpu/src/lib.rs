//! Everything that differs between CPUs, as data and a few functions behind one [`Cpu`].
//!
//! Other crates see registers by number and instructions as [`Expr`] trees, and never ask which CPU
//! they have.

mod aarch64;
mod arm;
mod expr;
pub mod function;
mod i386;
mod instruction;
mod memory;
mod named;
mod quoted;
mod registers;
mod signal;
mod x86_64;

pub use aarch64::AARCH64;
pub use arm::ARM;
pub use expr::{Condition, Expr, Op, extend};
pub use i386::I386;
pub use instruction::{Access, Direction, Effect, Flow, Instruction, Listing};
pub use memory::{Memory, little_endian};
pub use quoted::{Quoted, QuotedAccess};
pub use registers::{Reg, RegSet, Registers};
pub use signal::{SignalFrame, Trap};
pub use x86_64::{X86_64, X86_64_WINDOWS};

use std::ops::Range;

/// An instruction set. This is only for file formats that have a layout for each one: any other
/// code asks a [`Cpu`] for the property that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the architectures' own names")]
pub enum Architecture {
    X86_64,
    I386,
    AArch64,
    Arm,
    Unknown,
}

/// What an instruction that authenticates a return address does on a CPU that cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnCheck {
    /// Nothing.
    Optional,
    /// It is illegal.
    NeedsFeature,
}

/// A CPU and its calling convention.
#[derive(Debug)]
pub struct Cpu {
    /// The name in reports.
    pub name: &'static str,
    /// Which instruction set it runs.
    pub architecture: Architecture,
    /// Bytes in a pointer.
    pub word: u8,
    /// The stack pointer.
    pub sp: Reg,
    /// The frame pointer. It points at the caller's frame pointer, with the return address one word
    /// above.
    pub fp: Reg,
    /// Where a call leaves its return address, unless it pushes it.
    pub link: Option<Reg>,
    /// The registers that a function must preserve.
    pub callee_saved: RegSet,
    /// The registers that pass integers and pointers, in order.
    pub arguments: &'static [Reg],
    /// The registers that return integers and pointers.
    pub results: &'static [Reg],
    /// The DWARF numbers of the floating-point registers.
    pub vector_registers: Range<u16>,
    /// Whether return addresses can carry an authentication code.
    pub signs_pointers: bool,
    /// Whether a process can make it illegal for an indirect branch to land just anywhere.
    pub checks_landing_pads: bool,
    /// Whether reports show instructions and trace values through them.
    pub analyses_instructions: bool,
    /// Whether wild and misaligned addresses raise a fault of their own, which reports no address.
    pub has_general_protection_fault: bool,
    /// Every instruction starts at a multiple of this.
    pub code_alignment: u64,
    /// The bits of a function's address that only choose the instruction set, as Thumb's does.
    pub code_mode_bits: u64,
    /// The bits of a data address that the CPU ignores.
    pub tag_bits: u64,
    /// The size of the control block between the thread pointer and the program's thread-locals.
    /// `None` where they lie below the thread pointer.
    pub thread_control_block: Option<u64>,
    /// Whether the word at the thread pointer holds that pointer, which is how code reads it.
    pub thread_pointer_points_to_itself: bool,
    /// Where, from the thread pointer, the pointer to the thread's table of thread-local blocks is.
    pub thread_blocks_offset: u64,
    /// Code for a process that has just been executed, which calls `execve` again with the same
    /// arguments and environment. The path follows it.
    pub execute_again: &'static [u8],
    /// Where Linux takes the first four arguments of a system call.
    pub system_call_arguments: &'static [Reg],
    /// Reads glibc's `jmp_buf` at an address, given a thread pointer.
    pub jump_buffer: fn(&dyn Memory, u64, u64) -> Option<Registers>,
    register_names: &'static [&'static str],
    /// Other names that debuggers and crash reports use, and the names of the special registers.
    aliases: &'static [(&'static str, Reg)],
    /// With a number, the name of a floating-point register.
    vector_prefix: &'static str,
    dwarf_pc: u16,
    /// The registers in Linux's `elf_gregset_t`, a word each.
    linux_registers: &'static [Option<Reg>],
    /// Where the first 16-byte register lies in Linux's `NT_PRFPREG`.
    linux_vector_offset: usize,
    /// Converts the status register to the bits that [`Condition`] reads.
    neutral_flags: fn(u64) -> u64,
    /// The lengths that a call instruction can have, likeliest first.
    call_lengths: &'static [u64],
    system_calls: &'static [&'static [u8]],
    return_checks: &'static [(u32, ReturnCheck)],
    /// An address is canonical when all bits from this one up are equal.
    sign_bit: u32,
    decode: fn(&[u8], u64) -> Option<Instruction>,
    list: fn(&[u8], u64) -> Option<Listing>,
    signal_frame: signal::SignalLayout,
}

/// No system maps anything below this, so a pointer there is null with an offset.
pub const NULL_PAGE: u64 = 4096;

/// No system lets a function use more than this below its stack pointer.
pub const RED_ZONE: u64 = 128;

const LONGEST_INSTRUCTION: usize = 15;

/// The CPU of a log that does not say. Nothing is decoded, and any address may be valid.
pub static UNKNOWN: Cpu = Cpu {
    name: "",
    architecture: Architecture::Unknown,
    code_mode_bits: 0,
    word: 8,
    link: None,
    sign_bit: 63,
    ..arm::UNDECODED
};

impl Cpu {
    /// The name of a register, as the disassembly spells it.
    pub fn register_name(&self, register: Reg) -> &'static str {
        self.register_names
            .get(usize::from(register.0))
            .copied()
            .unwrap_or("pc")
    }

    /// The general registers, the stack pointer among them.
    pub fn general_registers(&self) -> impl Iterator<Item = Reg> + use<> {
        (0..self.register_names.len() as u8).map(Reg)
    }

    /// The register with this DWARF number, if it is one that we keep.
    pub fn dwarf_register(&self, number: u16) -> Option<Reg> {
        if number == self.dwarf_pc {
            return Some(Reg::PC);
        }
        (usize::from(number) < self.register_names.len()).then_some(Reg(number as u8))
    }

    /// The registers that a call may overwrite.
    pub fn caller_saved(&self) -> RegSet {
        let general = self
            .general_registers()
            .filter(|&r| r != self.sp && !self.callee_saved.contains(r));
        general.chain([Reg::FLAGS]).collect()
    }

    /// The bytes that a call pushes.
    pub fn pushed_by_call(&self) -> u64 {
        if self.link.is_some() {
            0
        } else {
            self.word.into()
        }
    }

    /// A data address without the bits that the CPU ignores.
    pub fn untagged(&self, address: u64) -> u64 {
        address & !self.tag_bits
    }

    /// Whether the CPU could map this data address at all.
    pub fn is_canonical(&self, address: u64) -> bool {
        let high = self.untagged(address) >> self.sign_bit;
        high == 0 || high == !self.tag_bits >> self.sign_bit
    }

    /// Reads Linux's `elf_gregset_t`. Registers past the end of `bytes` stay unknown.
    pub fn linux_registers(&self, bytes: &[u8]) -> Registers {
        self.registers_in_order(self.linux_registers, bytes)
    }

    /// Reads the low halves of the floating-point registers from Linux's `NT_PRFPREG`.
    pub fn linux_vector_registers(&self, bytes: &[u8]) -> Vec<u64> {
        let registers = bytes
            .get(self.linux_vector_offset..)
            .unwrap_or_default()
            .chunks_exact(16);
        registers
            .take(self.vector_registers.len())
            .map(|register| little_endian(&register[..8]))
            .collect()
    }

    fn registers_in_order(&self, order: &[Option<Reg>], bytes: &[u8]) -> Registers {
        let mut registers = Registers::default();
        for (register, word) in order.iter().zip(bytes.chunks_exact(self.word.into())) {
            if let Some(register) = *register {
                self.set(&mut registers, register, little_endian(word));
            }
        }
        registers
    }

    fn set(&self, registers: &mut Registers, register: Reg, raw: u64) {
        let value = match register {
            Reg::FLAGS => (self.neutral_flags)(raw),
            _ => raw,
        };
        registers.set(register, value);
    }

    /// Decodes the instruction at `address`.
    pub fn instruction(&self, memory: &dyn Memory, address: u64) -> Option<Instruction> {
        let mut bytes = [0; LONGEST_INSTRUCTION];
        let length = memory.read(address, &mut bytes);
        (self.decode)(&bytes[..length], address)
    }

    /// Disassembles the instruction at `address` for a reader.
    pub fn listing(&self, memory: &dyn Memory, address: u64) -> Option<Listing> {
        let mut bytes = [0; LONGEST_INSTRUCTION];
        let length = memory.read(address, &mut bytes);
        (self.list)(&bytes[..length], address)
    }

    /// The calls that could end at `return_address`. x86 cannot be decoded backwards, so there may
    /// be several.
    pub fn calls_before(&self, memory: &dyn Memory, return_address: u64) -> Vec<Instruction> {
        // A minidump has little code, and one read shows that.
        if memory.integer(return_address.wrapping_sub(1), 1).is_none() {
            return Vec::new();
        }
        self.call_lengths
            .iter()
            .filter_map(|&length| self.instruction(memory, return_address.checked_sub(length)?))
            .filter(|call| matches!(call.flow, Flow::Call(_)) && call.end() == return_address)
            .collect()
    }

    /// Whether the instruction before `pc` is a system call, which is where a thread that signals
    /// itself stops.
    pub fn follows_system_call(&self, memory: &dyn Memory, pc: u64) -> bool {
        let precedes = |code: &&[u8]| {
            memory
                .bytes(pc.wrapping_sub(code.len() as u64), code.len())
                .is_some_and(|found| found == *code)
        };
        self.system_calls.iter().any(precedes)
    }

    /// Whether the instruction at `address` authenticates the return address.
    pub fn return_check(&self, memory: &dyn Memory, address: u64) -> Option<ReturnCheck> {
        let word = memory.integer(address, 4)? as u32;
        self.return_checks
            .iter()
            .find(|it| it.0 == word)
            .map(|it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::{AARCH64, X86_64};

    #[test]
    fn a_call_is_found_only_from_where_it_returns_to() {
        // call 0x1105; nop
        let code = (0x1000, &b"\xe8\x00\x01\x00\x00\x90"[..]);
        let starts = |return_address| {
            let calls = X86_64.calls_before(&code, return_address);
            Vec::from_iter(calls.iter().map(|call| call.address))
        };
        assert_eq!(starts(0x1005), [0x1000]);
        assert!(starts(0x1006).is_empty() && starts(0x2000).is_empty());
    }

    #[test]
    fn a_tag_does_not_make_an_address_wild() {
        let tagged = 0xb400_007f_0000_1000;
        assert!(AARCH64.is_canonical(tagged) && !X86_64.is_canonical(tagged));
    }
}
