//! AArch64, with the AAPCS64 calling convention.

mod decode;
mod extensions;
mod load_store;
mod operand;
pub(crate) mod quoted;
mod signal;

use crate::{Architecture, Cpu, Reg, RegSet, ReturnCheck, expr};

const FP: Reg = Reg(29);
const LR: Reg = Reg(30);
const SP: Reg = Reg(31);

/// x0 to x30, sp, pc and pstate: the order of both `elf_gregset_t` and `struct sigcontext`.
const ORDER: [Option<Reg>; 34] = {
    let mut order = [Some(Reg::FLAGS); 34];
    let mut number = 0;
    while number <= Reg::PC.0 {
        order[number as usize] = Some(Reg(number));
        number += 1;
    }
    order
};

/// AArch64.
pub static AARCH64: Cpu = Cpu {
    name: "aarch64",
    architecture: Architecture::AArch64,
    word: 8,
    sp: SP,
    fp: FP,
    link: Some(LR),
    callee_saved: RegSet::of(&[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP.0]),
    arguments: &[
        Reg(0),
        Reg(1),
        Reg(2),
        Reg(3),
        Reg(4),
        Reg(5),
        Reg(6),
        Reg(7),
    ],
    results: &[Reg(0), Reg(1)],
    vector_registers: 64..96,
    signs_pointers: true,
    checks_landing_pads: true,
    analyses_instructions: true,
    has_general_protection_fault: false,
    code_alignment: 4,
    code_mode_bits: 0,
    tag_bits: 0xff << 56,
    thread_control_block: Some(16),
    thread_pointer_points_to_itself: false,
    thread_blocks_offset: 0,
    // adr x0, path; ldr x3, [sp]; add x1, sp, 8; add x2, x1, x3, lsl 3; add x2, x2, 8;
    // mov x8, __NR_execve; svc 0; brk 0
    execute_again: b"\x00\x01\x00\x10\xe3\x03\x40\xf9\xe1\x23\x00\x91\x22\x0c\x03\x8b\
        \x42\x20\x00\x91\xa8\x1b\x80\xd2\x01\x00\x00\xd4\x00\x00\x20\xd4",
    system_call_arguments: &[Reg(0), Reg(1), Reg(2), Reg(3)],
    jump_buffer: |_, _, _| None,
    register_names: &[
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
        "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
        "x27", "x28", "x29", "x30", "sp",
    ],
    aliases: &[
        ("fp", FP),
        ("lr", LR),
        ("pc", Reg::PC),
        ("cpsr", Reg::FLAGS),
        ("tpidr", Reg::THREAD),
        ("TPIDR_EL0", Reg::THREAD),
    ],
    vector_prefix: "v",
    dwarf_pc: 32,
    linux_registers: &ORDER,
    linux_vector_offset: 0,
    neutral_flags,
    call_lengths: &[4],
    // Linux's `svc #0`, and Apple's `svc #0x80`.
    system_calls: &[b"\x01\0\0\xd4", b"\x01\x10\0\xd4"],
    // autiasp, autibsp, retaa and retab
    return_checks: &[
        (0xd503_23bf, ReturnCheck::Optional),
        (0xd503_23ff, ReturnCheck::Optional),
        (0xd65f_0bff, ReturnCheck::NeedsFeature),
        (0xd65f_0fff, ReturnCheck::NeedsFeature),
    ],
    sign_bit: 48,
    decode: decode::decode,
    list: decode::list,
    signal_frame: signal::LAYOUT,
};

/// The carry flag is the opposite of a borrow.
pub(crate) fn neutral_flags(pstate: u64) -> u64 {
    let [negative, zero, carry, overflow] = [31, 30, 29, 28].map(|bit| pstate >> bit & 1 == 1);
    expr::flags(negative, zero, !carry, overflow)
}
