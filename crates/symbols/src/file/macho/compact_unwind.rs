//! Apple's `__unwind_info`: one word for each function, which holds only between its prologue and its epilogue.
//!
//! The encodings are those of `mach-o/compact_unwind_encoding.h`.

use cpu::{Cpu, Memory, Reg};
use macho_unwind_info::UnwindInfo;
use macho_unwind_info::opcodes::{OpcodeX86_64, RegisterNameX86_64};

use crate::cfi::{Cfa, Recovery, Row};
use crate::file::ObjectFile;

pub(crate) enum Encoding {
    Row(Row),
    /// The offset of the function's entry in `.eh_frame`.
    Dwarf(usize),
}

pub(crate) fn lookup(file: &ObjectFile, cpu: &Cpu, address: u64) -> Option<Encoding> {
    let (table, base) = (file.section("__unwind_info")?.all(), file.headers.extent.start);
    let function = UnwindInfo::parse(&table).ok()?.lookup(u32::try_from(address.checked_sub(base)?).ok()?).ok()??;
    // The linker gives stubs no entry, so that the last function's would cover them.
    file.section_range(address)
        .filter(|section| section.contains(&base.wrapping_add(function.start_address.into())))?;
    let immediate = |offset: u8| {
        let address = base.wrapping_add(function.start_address.into()).wrapping_add(offset.into());
        let (segment, bytes) = file.segment_at(address)?;
        (segment.address, &*bytes).integer(address, 4)
    };
    if cpu.link.is_some() { arm64(cpu, function.opcode) } else { x86_64(cpu, function.opcode, immediate) }
}

fn row(cfa: Cfa, return_address: Reg, saved: impl Iterator<Item = (Reg, i64)>) -> Option<Encoding> {
    let registers = saved.map(|(register, offset)| (register, Recovery::Saved(offset))).collect();
    Some(Encoding::Row(Row { cfa, registers, return_address, is_signal_frame: false, is_for_calls: true }))
}

/// The crate's own decoder drops a frameless function's saved registers.
fn arm64(cpu: &Cpu, opcode: u32) -> Option<Encoding> {
    let link = cpu.link?;
    // A bit for each pair from x19 and x20 on. They lie downwards from the top of the frame, or from its record.
    let pairs = (0..5).filter(|pair| opcode >> pair & 1 == 1).flat_map(|pair| [Reg(19 + 2 * pair), Reg(20 + 2 * pair)]);
    let downwards = (1..).map(|slot| -8 * slot);
    match opcode >> 24 & 0xf {
        2 => row(Cfa::Offset(cpu.sp, 16 * i64::from(opcode >> 12 & 0xfff)), link, pairs.zip(downwards)),
        3 => Some(Encoding::Dwarf(opcode as usize & 0xff_ffff)),
        4 => row(Cfa::Offset(cpu.fp, 16), link, [link, cpu.fp].into_iter().chain(pairs).zip(downwards)),
        _ => None,
    }
}

fn x86_64(cpu: &Cpu, opcode: u32, immediate: impl Fn(u8) -> Option<u64>) -> Option<Encoding> {
    let register = |name: &Option<RegisterNameX86_64>| cpu.register_named(&format!("{:?}", (*name)?).to_lowercase());
    let frameless = |size: i64, saved: &[Option<RegisterNameX86_64>]| {
        // They are listed from the lowest address up, and end just below the return address.
        let pushed = [Reg::PC].into_iter().chain(saved.iter().rev().filter_map(register));
        row(Cfa::Offset(cpu.sp, size), Reg::PC, pushed.zip((1..).map(|slot| -8 * slot)))
    };
    match OpcodeX86_64::parse(opcode) {
        OpcodeX86_64::FrameBased { stack_offset_in_bytes, .. } => {
            // Three bits for each slot, from the lowest address up.
            let name = |slot: i64| {
                ["rbx", "r12", "r13", "r14", "r15"].get((opcode as usize >> (3 * slot) & 7).wrapping_sub(1))
            };
            let place =
                |slot| Some((cpu.register_named(name(slot)?)?, 8 * slot - 16 - i64::from(stack_offset_in_bytes)));
            row(
                Cfa::Offset(cpu.fp, 16),
                Reg::PC,
                [(Reg::PC, -8), (cpu.fp, -16)].into_iter().chain((0..5).filter_map(place)),
            )
        }
        OpcodeX86_64::FramelessImmediate { stack_size_in_bytes, saved_regs } => {
            frameless(stack_size_in_bytes.into(), &saved_regs)
        }
        OpcodeX86_64::FramelessIndirect { immediate_offset_from_function_start, stack_adjust_in_bytes, saved_regs } => {
            frameless(
                immediate(immediate_offset_from_function_start)? as i64 + i64::from(stack_adjust_in_bytes),
                &saved_regs,
            )
        }
        OpcodeX86_64::Dwarf { eh_frame_fde } => Some(Encoding::Dwarf(eh_frame_fde as usize)),
        _ => None,
    }
}
