//! Apple's `__unwind_info`: one word for each function, which holds only between its prologue and
//! its epilogue.
//!
//! The encodings are those of `mach-o/compact_unwind_encoding.h`.

use cpu::{Architecture, Cpu, Memory, Reg, little_endian};
use macho_unwind_info::opcodes::{OpcodeX86_64, RegisterNameX86_64};

use super::row::{Cfa, Recovery, Row};
use crate::ReadError;
use crate::file::ObjectFile;

const SECTION: &str = "__unwind_info";

pub(super) enum CompactEncoding {
    Row(Row),
    /// The offset of the function's entry in `.eh_frame`.
    Dwarf(usize),
}

pub(super) fn lookup(file: &ObjectFile, cpu: &Cpu, address: u64) -> Option<CompactEncoding> {
    let table = file.section(SECTION)?.all();
    let base = file.headers.extent.start;
    let found = function_at(&table, address.checked_sub(base)?);
    let (start, opcode) = file.damage.check(SECTION, found).flatten()?;
    let start = base.wrapping_add(start);
    // The linker gives stubs no entry, so that the last function's would cover them.
    file.section_range(address)
        .filter(|section| section.contains(&start))?;
    let immediate = |offset: u8| {
        let address = start.wrapping_add(offset.into());
        let (segment, bytes) = file.segment_at(address)?;
        (segment.address, &*bytes).integer(address, 4)
    };
    match cpu.architecture {
        Architecture::AArch64 => arm64(cpu, opcode),
        Architecture::X86_64 => x86_64(cpu, opcode, immediate),
        _ => None,
    }
}

/// The start of the function at `address`, and the address of its table of landing pads.
pub(super) fn exception_table(file: &ObjectFile, address: u64) -> Option<(u64, u64)> {
    let table = file.section(SECTION)?.all();
    let base = file.headers.extent.start;
    let (start, _) = function_at(&table, address.checked_sub(base)?).ok()??;
    // Each page says where its share of one sorted list starts.
    let pages = records::<12>(&table, 20, 4).ok()?;
    let share = |page: &[u8; 12]| little_endian(&page[8..]) as usize;
    let list = table.get(share(pages.first()?)..share(pages.last()?))?;
    let (functions, _) = list.as_chunks::<8>();
    let found = functions.binary_search_by_key(&start, |it| little_endian(&it[..4]));
    let offset = little_endian(&functions[found.ok()?][4..]);
    Some((base.wrapping_add(start), base.wrapping_add(offset)))
}

/// The start and the opcode of the function at `offset`. The crate's own search panics on a damaged
/// table.
fn function_at(table: &[u8], offset: u64) -> Result<Option<(u64, u32)>, ReadError> {
    const REGULAR: u64 = 2;
    const COMPRESSED: u64 = 3;
    let pages = records::<12>(table, 20, 4)?;
    let after = pages.partition_point(|page| little_endian(&page[..4]) <= offset);
    // The last page only marks the end.
    if after == 0 || after == pages.len() {
        return Ok(None);
    }
    let entry = pages[after - 1];
    let first = little_endian(&entry[..4]);
    let page = table.get(little_endian(&entry[4..8]) as usize..);
    let page = page.ok_or(ReadError::EndsEarly)?;
    match (0, page).integer(0, 4) {
        Some(REGULAR) => {
            let start = |function: &[u8; 8]| little_endian(&function[..4]);
            let functions = records(page, 4, 2)?;
            let below = &functions[..functions.partition_point(|it| start(it) <= offset)];
            Ok(below
                .last()
                .map(|it| (start(it), little_endian(&it[4..]) as u32)))
        }
        Some(COMPRESSED) => {
            let start = |function: &[u8; 4]| first + little_endian(&function[..3]);
            let functions = records(page, 4, 2)?;
            let below = &functions[..functions.partition_point(|it| start(it) <= offset)];
            let Some(function) = below.last() else {
                return Ok(None);
            };
            let (common, own) = (
                records(table, 4, 4)?,
                records(page, 8, 2).unwrap_or_default(),
            );
            let opcode = common.iter().chain(own).nth(function[3].into());
            let opcode = opcode.ok_or(ReadError::Malformed)?;
            Ok(Some((start(function), u32::from_le_bytes(*opcode))))
        }
        _ => Err(ReadError::Malformed),
    }
}

/// The records whose offset from `owner` and whose count are two fields of `width` bytes at
/// `field`.
fn records<const SIZE: usize>(
    owner: &[u8],
    field: u64,
    width: u8,
) -> Result<&[[u8; SIZE]], ReadError> {
    let number = |at: u64| (0, owner).integer(at, width).ok_or(ReadError::EndsEarly);
    let (offset, count) = (number(field)?, number(field + u64::from(width))?);
    let rest = owner.get(offset as usize..).ok_or(ReadError::EndsEarly)?;
    let (records, _) = rest.as_chunks();
    records.get(..count as usize).ok_or(ReadError::EndsEarly)
}

fn row(
    cfa: Cfa,
    return_address: Reg,
    saved: impl Iterator<Item = (Reg, i64)>,
) -> Option<CompactEncoding> {
    let registers = saved
        .map(|(register, offset)| (register, Recovery::Saved(offset)))
        .collect();
    Some(CompactEncoding::Row(Row {
        cfa,
        registers,
        return_address,
        is_signal_frame: false,
        is_for_calls: true,
    }))
}

/// The crate's own decoder drops a frameless function's saved registers.
fn arm64(cpu: &Cpu, opcode: u32) -> Option<CompactEncoding> {
    let link = cpu.link?;
    // A bit for each pair from x19 and x20 on. They lie downwards from the top of the frame, or
    // from its record.
    let pairs = (0..5)
        .filter(|pair| opcode >> pair & 1 == 1)
        .flat_map(|pair| [Reg(19 + 2 * pair), Reg(20 + 2 * pair)]);
    let downwards = (1..).map(|slot| -8 * slot);
    match opcode >> 24 & 0xf {
        2 => row(
            Cfa::Offset(cpu.sp, 16 * i64::from(opcode >> 12 & 0xfff)),
            link,
            pairs.zip(downwards),
        ),
        3 => Some(CompactEncoding::Dwarf(opcode as usize & 0xff_ffff)),
        4 => row(
            Cfa::Offset(cpu.fp, 16),
            link,
            [link, cpu.fp].into_iter().chain(pairs).zip(downwards),
        ),
        _ => None,
    }
}

fn x86_64(
    cpu: &Cpu,
    opcode: u32,
    immediate: impl Fn(u8) -> Option<u64>,
) -> Option<CompactEncoding> {
    let register = |name: &Option<RegisterNameX86_64>| {
        cpu.register_named(&format!("{:?}", (*name)?).to_lowercase())
    };
    let frameless = |size: i64, saved: &[Option<RegisterNameX86_64>]| {
        // They are listed from the lowest address up, and end just below the return address.
        let pushed = [Reg::PC]
            .into_iter()
            .chain(saved.iter().rev().filter_map(register));
        row(
            Cfa::Offset(cpu.sp, size),
            Reg::PC,
            pushed.zip((1..).map(|slot| -8 * slot)),
        )
    };
    match OpcodeX86_64::parse(opcode) {
        OpcodeX86_64::FrameBased {
            stack_offset_in_bytes,
            ..
        } => {
            // Three bits for each slot, from the lowest address up.
            let name = |slot: i64| {
                ["rbx", "r12", "r13", "r14", "r15"]
                    .get((opcode as usize >> (3 * slot) & 7).wrapping_sub(1))
            };
            let place = |slot| {
                Some((
                    cpu.register_named(name(slot)?)?,
                    8 * slot - 16 - i64::from(stack_offset_in_bytes),
                ))
            };
            row(
                Cfa::Offset(cpu.fp, 16),
                Reg::PC,
                [(Reg::PC, -8), (cpu.fp, -16)]
                    .into_iter()
                    .chain((0..5).filter_map(place)),
            )
        }
        OpcodeX86_64::FramelessImmediate {
            stack_size_in_bytes,
            saved_regs,
        } => frameless(stack_size_in_bytes.into(), &saved_regs),
        OpcodeX86_64::FramelessIndirect {
            immediate_offset_from_function_start,
            stack_adjust_in_bytes,
            saved_regs,
        } => frameless(
            immediate(immediate_offset_from_function_start)? as i64
                + i64::from(stack_adjust_in_bytes),
            &saved_regs,
        ),
        OpcodeX86_64::Dwarf { eh_frame_fde } => Some(CompactEncoding::Dwarf(eh_frame_fde as usize)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{ReadError, function_at};

    /// One common opcode, and one page for the addresses from 0x100 to 0x200.
    fn table(page: &[u32]) -> Vec<u8> {
        let start = [1, 28, 1, 0, 0, 32, 2, 0xc0, 0x100, 56, 0, 0x200, 0, 0];
        start
            .iter()
            .chain(page)
            .flat_map(|word| word.to_le_bytes())
            .collect()
    }

    #[test]
    fn both_kinds_of_page_and_an_opcode_that_is_not_there() {
        let regular = table(&[2, 2 << 16 | 8, 0x100, 0xa, 0x140, 0xb]);
        let compressed = table(&[
            3,
            3 << 16 | 12,
            1 << 16 | 24,
            0,
            1 << 24 | 0x40,
            14 << 24 | 0x80,
            0xd,
        ]);
        let found = |table: &[u8]| {
            [0xff, 0x100, 0x17f, 0x200].map(|offset| function_at(table, offset).unwrap())
        };
        assert_eq!(
            found(&regular),
            [None, Some((0x100, 0xa)), Some((0x140, 0xb)), None]
        );
        assert_eq!(
            found(&compressed),
            [None, Some((0x100, 0xc0)), Some((0x140, 0xd)), None]
        );
        assert_eq!(function_at(&compressed, 0x180), Err(ReadError::Malformed));
    }
}
