//! The stubs through which one module calls another.

use cpu::Flow;
use cpu::function::{Graph, Node};

use crate::{AddressSpace, Import};

/// The sections of stubs that lead to other modules, in ELF and in Mach-O.
const LINKAGE_TABLES: [&str; 11] = [
    ".plt",
    ".plt.bnd",
    ".plt.got",
    ".plt.sec",
    ".iplt",
    "__stubs",
    "__stub_helper",
    "__auth_stubs",
    "__objc_stubs",
    "__symbol_stub",
    "__symbol_stub1",
];

/// The sections of slots that only the dynamic linker writes.
const OFFSET_TABLES: [&str; 6] = [
    ".got",
    ".got.plt",
    "__got",
    "__auth_got",
    "__la_symbol_ptr",
    "__nl_symbol_ptr",
];

impl AddressSpace<'_> {
    /// Whether `address` is in a PLT, whose stubs share one unwind entry but are not one function.
    pub fn is_linkage_table(&self, address: u64) -> bool {
        self.is_in_section(address, &LINKAGE_TABLES)
    }

    /// Whether `address` is in a GOT.
    pub fn is_offset_table(&self, address: u64) -> bool {
        self.is_in_section(address, &OFFSET_TABLES)
    }

    fn is_in_section(&self, address: u64, names: &[&str]) -> bool {
        let section = self
            .binary_at(address)
            .and_then(|(binary, in_file)| binary.section_name(in_file));
        section.is_some_and(|name| names.contains(&name))
    }

    /// Where a call to `target` ends up after any PLT stub, and the slot that the stub reads.
    /// A stub that the dynamic linker has not bound yet leads back into the PLT.
    pub fn through_stub(&self, target: u64) -> (u64, Option<u64>) {
        if let Some(slot) = self.stub_slot(target)
            && let Some(bound) = self.pointer(slot)
        {
            return (bound & self.dump.code_address_mask, Some(slot));
        }
        (target, None)
    }

    /// What the dynamic linker puts in the slot at `address`.
    pub fn import_at(&self, address: u64) -> Option<Import> {
        let (binary, in_file) = self.binary_at(address)?;
        binary.import(in_file)
    }

    /// The symbol that `call` goes to, directly or by way of a stub or a slot.
    pub fn called_symbol(&self, graph: &Graph, call: Node) -> Option<String> {
        let slot = match graph.fixed_target(call, self) {
            Some(target) if let Some(symbol) = self.symbol_at(target) => return Some(symbol.name),
            Some(target) => self.stub_slot(target)?,
            None => graph.target_slot(call)?,
        };
        match self.import_at(slot)? {
            Import::Address(name) => Some(name),
            _ => None,
        }
    }

    fn stub_slot(&self, target: u64) -> Option<u64> {
        const LONGEST_STUB: usize = 8;
        if self.symbol_at(target).is_some() {
            return None;
        }
        let stub = Graph::build(self.cpu, self, target, None, LONGEST_STUB)?;
        let jump = (0..stub.len()).find(|&node| stub[node].flow != Flow::Next)?;
        match stub[jump].flow {
            Flow::Jump(_) => stub.target_slot(jump),
            _ => None,
        }
    }

    /// Whether `target` is a stub for the function at `entry`, going by its name where the dump
    /// lacks its slot.
    pub fn is_stub_for(&self, target: u64, entry: u64) -> bool {
        if let Some(slot) = self.stub_slot(target)
            && self.pointer(slot).is_none()
            && let Some(Import::Address(name)) = self.import_at(slot)
            && let Some(module) = self.module_at(entry)
        {
            return self.address_of(module, &name) == Some(entry);
        }
        false
    }
}
