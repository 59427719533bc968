//! x86-64.

pub(crate) mod decode;
pub(crate) mod listing;
pub(crate) mod quoted;
pub(crate) mod signal;

use crate::{Architecture, Cpu, Reg, RegSet, expr};

const RAX: Reg = Reg(0);
const RDX: Reg = Reg(1);
const RCX: Reg = Reg(2);
const RBX: Reg = Reg(3);
const RSI: Reg = Reg(4);
const RDI: Reg = Reg(5);
const RBP: Reg = Reg(6);
const RSP: Reg = Reg(7);

/// x86-64.
pub static X86_64: Cpu = SYSTEM_V;

/// x86-64 with Microsoft's calling convention.
pub static X86_64_WINDOWS: Cpu = Cpu {
    callee_saved: RegSet::of(&[RBX.0, RBP.0, RDI.0, RSI.0, 12, 13, 14, 15]),
    arguments: &[RCX, RDX, Reg(8), Reg(9)],
    results: &[RAX],
    ..SYSTEM_V
};

const SYSTEM_V: Cpu = Cpu {
    name: "x86_64",
    architecture: Architecture::X86_64,
    word: 8,
    sp: RSP,
    fp: RBP,
    link: None,
    callee_saved: RegSet::of(&[RBX.0, RBP.0, 12, 13, 14, 15]),
    arguments: &[RDI, RSI, RDX, RCX, Reg(8), Reg(9)],
    results: &[RAX, RDX],
    vector_registers: 17..33,
    signs_pointers: false,
    checks_landing_pads: false,
    return_checks: &[],
    analyses_instructions: true,
    has_general_protection_fault: true,
    code_alignment: 1,
    code_mode_bits: 0,
    tag_bits: 0,
    thread_control_block: None,
    thread_pointer_points_to_itself: true,
    thread_blocks_offset: 8,
    // lea rdi, [path]; mov rax, [rsp]; lea rsi, [rsp+8]; lea rdx, [rsi+rax*8+8]; mov eax,
    // __NR_execve; syscall; ud2
    execute_again: b"\x48\x8d\x3d\x17\0\0\0\x48\x8b\x04\x24\x48\x8d\x74\x24\x08\
        \x48\x8d\x54\xc6\x08\xb8\x3b\0\0\0\x0f\x05\x0f\x0b",
    system_call_arguments: &[Reg(5), Reg(4), Reg(1), Reg(10)],
    jump_buffer,
    register_names: &[
        "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12",
        "r13", "r14", "r15",
    ],
    aliases: &[
        ("rip", Reg::PC),
        ("eflags", Reg::FLAGS),
        ("rflags", Reg::FLAGS),
        ("rfl", Reg::FLAGS),
        ("fs_base", Reg::THREAD),
    ],
    vector_prefix: "xmm",
    dwarf_pc: 16,
    #[rustfmt::skip]
    linux_registers: &[
        Some(Reg(15)), Some(Reg(14)), Some(Reg(13)), Some(Reg(12)), Some(RBP), Some(RBX),
        Some(Reg(11)), Some(Reg(10)), Some(Reg(9)), Some(Reg(8)), Some(RAX), Some(RCX), Some(RDX),
        Some(RSI), Some(RDI), None, Some(Reg::PC), None, Some(Reg::FLAGS), Some(RSP), None,
        Some(Reg::THREAD),
    ],
    linux_vector_offset: 160,
    neutral_flags,
    call_lengths: &[5, 6, 2, 3, 4, 7, 8],
    system_calls: &[b"\x0f\x05"],
    sign_bit: 47,
    decode: |bytes, address| decode::decode(&X86_64, bytes, address),
    list: |bytes, address| listing::list(&X86_64, bytes, address),
    signal_frame: signal::LAYOUT,
};

pub(crate) fn neutral_flags(eflags: u64) -> u64 {
    let [sign, zero, carry, overflow] = [7, 6, 0, 11].map(|bit| eflags >> bit & 1 == 1);
    expr::flags(sign, zero, carry, overflow)
}

/// glibc hides the pointers in it with a guard that is in each thread's control block.
fn jump_buffer(memory: &dyn crate::Memory, buffer: u64, thread: u64) -> Option<crate::Registers> {
    const SAVED: [&str; 8] = ["rbx", "rbp", "r12", "r13", "r14", "r15", "rsp", "rip"];
    let guard = memory.integer(thread.checked_add(0x30)?, 8)?;
    let words = memory.bytes(buffer, 8 * SAVED.len())?;
    Some(X86_64.named_registers(|name| {
        let word =
            crate::little_endian(&words[8 * SAVED.iter().position(|it| *it == name)?..][..8]);
        Some(if ["rbp", "rsp", "rip"].contains(&name) {
            word.rotate_right(17) ^ guard
        } else {
            word
        })
    }))
}
