//! A dump together with its modules' files.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use cpu::function::Graph;
use cpu::{Cpu, Direction, Memory};
use dump::{Dump, Label, ListedFrame, Mapping, Signal};
use names::{Language, demangle};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::generated::Generated;
use crate::limits::NameTally;
use crate::modules::{self, Context};
use crate::place::moved;
use crate::search::Finder;
use crate::{Binary, CodeSource, Exceptions, Location, Module, Store, Symbol, parallel};

/// The crashed process. As [`Memory`], it fills in the code and constants that the dump left out.
pub struct AddressSpace<'a> {
    /// The dump.
    pub dump: &'a Dump,
    /// Its CPU.
    pub cpu: &'static Cpu,
    store: &'a Store,
    finder: Finder,
    modules: Vec<Module>,
    generated: Generated,
    /// The frames that the dump lists, by an address inside the instruction that each is at.
    listed: BTreeMap<u64, &'a ListedFrame>,
    names: NameTally,
}

impl<'a> AddressSpace<'a> {
    /// Lists the modules. Their files are opened when an address in them is first asked about.
    pub fn new(dump: &'a Dump, dump_folder: Option<&Path>, store: &'a Store) -> Self {
        let finder = store.finder(dump_folder);
        let modules = modules::list(Context {
            dump,
            store,
            finder: &finder,
        });
        let listed = dump
            .threads
            .iter()
            .flat_map(|thread| &thread.listed)
            .chain(&dump.borrowed_frames)
            .map(|frame| (frame.site(), frame))
            .collect();
        AddressSpace {
            dump,
            cpu: dump.cpu,
            store,
            finder,
            modules,
            generated: Generated::new(Vec::new()),
            listed,
            names: NameTally::default(),
        }
    }

    /// Adds those that are asked about code which lies in no module.
    #[must_use]
    pub fn with_sources(self, sources: Vec<Box<dyn CodeSource>>) -> Self {
        AddressSpace {
            generated: Generated::new(sources),
            ..self
        }
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context {
            dump: self.dump,
            store: self.store,
            finder: &self.finder,
        }
    }

    /// Every module that was loaded from a file, in order of address.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The modules of JIT code that have been asked about.
    pub fn generated_modules(&self) -> impl Iterator<Item = &Module> {
        self.generated.modules.iter().map(|(_, module)| module)
    }

    /// Where a module's symbol with this mangled name is.
    pub fn address_of(&self, module: &Module, symbol: &str) -> Option<u64> {
        let (binary, bias) = self.binary(module)?;
        Some(binary.symbol_named(symbol)?.range.start.wrapping_add(bias))
    }

    /// The module that holds `address`.
    pub fn module_at(&self, address: u64) -> Option<&Module> {
        let after = self.modules.partition_point(|it| it.range.start <= address);
        match self.modules[..after].last() {
            Some(module) if module.range.contains(&address) => Some(module),
            _ => self.generated.module_at(self, address),
        }
    }

    /// The base of the module that holds `address`, which tells that module from any other.
    pub fn module_base(&self, address: u64) -> Option<u64> {
        self.module_at(address).map(|module| module.range.start)
    }

    /// The shared library with this name, as [`Module::is_library`] has it.
    pub fn library(&self, name: &str) -> Option<&Module> {
        self.modules.iter().find(|module| module.is_library(name))
    }

    /// The executable.
    pub fn main_module(&self) -> Option<&Module> {
        self.modules.iter().find(|module| module.is_main)
    }

    /// A module's files, and what to add to their addresses.
    pub fn binary<'m>(&self, module: &'m Module) -> Option<(&'m Binary, u64)> {
        let binary = module.binary(self.context())?;
        Some((binary, binary.file.headers.bias(module.range.start)))
    }

    /// The files of the module that holds `address`, and that address in their terms.
    pub fn binary_at(&self, address: u64) -> Option<(&Binary, u64)> {
        let (binary, bias) = self.binary(self.module_at(address)?)?;
        Some((binary, address.wrapping_sub(bias)))
    }

    /// The function or variable that holds `address`.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol> {
        if let Some((binary, in_file)) = self.binary_at(address)
            && let Some(symbol) = binary.symbol_at(in_file)
        {
            return Some(symbol.moved(address.wrapping_sub(in_file)));
        }
        let (&site, frame) = self.listed.range(address..).next()?;
        let entry = frame.entry.filter(|&entry| entry <= address)?;
        Some(Symbol {
            name: frame.labels.last()?.function.clone()?,
            range: entry..site.saturating_add(1),
        })
    }

    /// The contiguous part of a function that holds `address`. Empty where only its start is known.
    pub fn function_extent(&self, address: u64) -> Option<Range<u64>> {
        let (binary, in_file) = self.binary_at(address)?;
        let extent = binary.function_extent(in_file)?;
        Some(moved(extent, address.wrapping_sub(in_file)))
    }

    /// Where the function that holds `address` is entered. For a cold part, that is in another
    /// extent.
    pub fn function_entry(&self, address: u64) -> Option<u64> {
        let (binary, in_file) = self.binary_at(address)?;
        let symbol = binary.symbol_at(in_file);
        let hot_part = symbol.and_then(|symbol| binary.symbol_named(hot_name(&symbol.name)?));
        let entry = match hot_part {
            Some(symbol) => symbol.range.start,
            None => binary.function_extent(in_file)?.start,
        };
        Some(entry.wrapping_add(address.wrapping_sub(in_file)))
    }

    /// The control-flow graph of the function that is entered at `entry`. See [`Graph::build`].
    pub fn graph(&self, entry: u64, most_outside: usize) -> Option<Graph> {
        Graph::build(self.cpu, self, entry, self.swept(entry), most_outside)
    }

    /// The same, with the ways that exceptions take.
    pub fn graph_with_exceptions(&self, entry: u64, most_outside: usize) -> Option<Graph> {
        let mut exceptions = Exceptions::new(self);
        let pad = &mut |site| exceptions.landing_pad(site);
        Graph::with_exceptions(self.cpu, self, entry, self.swept(entry), most_outside, pad)
    }

    fn swept(&self, entry: u64) -> Option<Range<u64>> {
        if self.is_linkage_table(entry) {
            None
        } else {
            self.function_extent(entry)
        }
    }

    /// The functions that run at `address`, innermost first. There is always at least one.
    pub fn locate(&self, address: u64) -> Vec<Location> {
        if self.names.is_full() {
            log::debug!(target: "name", "{address:#x}: no function: names are at their limit");
            return vec![Location::default()];
        }
        let mut best = self.locate_in_files(address);
        if let Some(frame) = self.listed.get(&address) {
            let listed: Vec<_> = frame.labels.iter().map(location_of).collect();
            if worth(&listed) > worth(&best) {
                best = listed;
            }
        }
        if let [only] = &mut best[..]
            && only.function.is_none()
            && let Some(symbol) = self.symbol_at(address)
        {
            only.function = Some(demangle(&symbol.name));
            only.language = Language::of_printed(Some(&symbol.name), only.file.as_deref());
        }
        for source in &self.generated.sources {
            source.rename(self, address, &mut best);
        }
        self.names.admit(&mut best);
        best
    }

    fn locate_in_files(&self, address: u64) -> Vec<Location> {
        let Some(module) = self.module_at(address) else {
            log::debug!(target: "name", "{address:#x}: it is in no module");
            return vec![Location::default()];
        };
        let Some((binary, bias)) = self.binary(module) else {
            let path = module.path.display();
            log::debug!(target: "name", "{address:#x}: it is in {path}, which has no file");
            return vec![Location::default()];
        };
        binary.locate(address.wrapping_sub(bias))
    }

    /// [`AddressSpace::locate`] for many addresses, shared out among threads. They often wait for one
    /// section to be inflated, so this one first does `meanwhile`.
    pub fn locate_all(
        &self,
        addresses: impl IntoIterator<Item = u64>,
        meanwhile: impl FnOnce(),
    ) -> FxHashMap<u64, Vec<Location>> {
        let distinct: FxHashSet<_> = addresses.into_iter().collect();
        let mut addresses = Vec::from_iter(distinct);
        addresses.sort_unstable();
        let located = parallel::look_up(&addresses, |address| self.locate(address), meanwhile);
        located.into_iter().collect()
    }

    /// Whether `address` is executable, if that is known.
    pub fn is_code(&self, address: u64) -> Option<bool> {
        let mappings = &self.dump.mappings;
        let module = self.module_at(address);
        if let Some(known) = mappings.allows(address, Direction::Execute) {
            return Some(known);
        }
        // gcore gives a whole mapping's permissions only where it saves the contents.
        if let Some(module) = module {
            let (binary, bias) = self.binary(module)?;
            return binary.is_code(address.wrapping_sub(bias));
        }
        let is_data_file = mappings.at(address).is_some_and(|it| it.file.is_some());
        let is_refused = self.dump.stop.is_some_and(|stop| {
            stop.address == Some(address)
                && matches!(stop.signal, Signal::Segmentation | Signal::Bus)
        });
        if is_data_file || is_refused || !self.cpu.is_canonical(address) {
            return Some(false);
        }
        None
    }

    /// Whether `address` lies in a module's code or constants, going by its file.
    pub fn is_constant(&self, address: u64) -> bool {
        self.binary_at(address)
            .is_some_and(|(binary, in_file)| binary.integer(in_file, 1).is_some())
    }

    /// The mapping that a load from `pointer` would go to.
    pub fn mapping_at(&self, pointer: u64) -> Option<&'a Mapping> {
        self.dump.mappings.at(self.cpu.untagged(pointer))
    }

    /// A pointer in memory.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        self.integer(address, self.cpu.word)
    }
}

impl Memory for AddressSpace<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let address = self.cpu.untagged(address);
        let saved = self.dump.memory.read(address, buffer);
        if saved == buffer.len() {
            return saved;
        }
        match self.binary_at(address.wrapping_add(saved as u64)) {
            Some((binary, in_file)) => saved + binary.read(in_file, &mut buffer[saved..]),
            None => saved,
        }
    }

    fn may_change(&self, address: u64) -> bool {
        self.dump.mappings.allows(address, Direction::Write) != Some(false)
            && !self.is_offset_table(address)
            && !self.is_constant(address)
    }
}

fn location_of(label: &Label) -> Location {
    Location {
        function: label.function.as_deref().map(demangle),
        file: label.file.clone(),
        line: label.line,
        language: Language::of_printed(label.function.as_deref(), label.file.as_deref()),
    }
}

/// A file counts for more than a name.
fn worth(locations: &[Location]) -> Option<(bool, bool)> {
    let real = locations.last()?;
    Some((real.file.is_some(), real.function.is_some()))
}

/// `f.part.0` for `f.part.0.cold`, which compilers and BOLT call a part that they moved away.
fn hot_name(symbol: &str) -> Option<&str> {
    let mut dots = symbol.match_indices('.').map(|(at, _)| at);
    let end =
        dots.find(|at| matches!(symbol[at + 1..].split('.').next(), Some("cold" | "warm")))?;
    Some(&symbol[..end])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_moved_part_is_known_by_a_whole_suffix() {
        for (symbol, hot) in [
            ("f.cold", Some("f")),
            ("f.part.0.cold.1", Some("f.part.0")),
            ("f.warm", Some("f")),
            ("cache.warm_up", None),
            ("cold", None),
        ] {
            assert_eq!(super::hot_name(symbol), hot, "{symbol}");
        }
    }
}
