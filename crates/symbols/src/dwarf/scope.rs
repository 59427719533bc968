//! A function at one of its addresses: its variables, and the calls that it makes.

use gimli::AttributeValue;
use names::{Language, demangled};
use rustc_hash::FxHashMap;

use super::die::Die;
use super::expression::{self, Machine};
use super::{Shape, Type, Variable};

/// A real or an inlined function, at one address.
#[derive(Clone)]
pub struct Scope {
    pub(super) die: Die,
    /// The blocks in it that hold the address, outermost first.
    pub(super) blocks: Vec<Die>,
    /// The real function, which has the frame base.
    pub(super) function: Die,
    pub(super) pc: u64,
    /// Whether `die` has no code of its own, and was folded into `function`.
    pub(super) is_twin: bool,
}

impl Die {
    /// `None` in a type unit or a partial unit that does not say.
    pub(super) fn language(&self) -> Option<Language> {
        let root = self.unit.root()?;
        let AttributeValue::Language(code) = root.raw.attr_value(gimli::DW_AT_language)? else {
            return None;
        };
        Some(match code {
            gimli::DW_LANG_C
            | gimli::DW_LANG_C89
            | gimli::DW_LANG_C99
            | gimli::DW_LANG_C11
            | gimli::DW_LANG_C17
            | gimli::DW_LANG_ObjC => Language::C,
            gimli::DW_LANG_C_plus_plus
            | gimli::DW_LANG_C_plus_plus_03
            | gimli::DW_LANG_C_plus_plus_11
            | gimli::DW_LANG_C_plus_plus_14
            | gimli::DW_LANG_C_plus_plus_17
            | gimli::DW_LANG_C_plus_plus_20
            | gimli::DW_LANG_ObjC_plus_plus => Language::Cpp,
            gimli::DW_LANG_Rust => Language::Rust,
            gimli::DW_LANG_Julia => Language::Julia,
            _ => Language::Other,
        })
    }
}

impl Scope {
    pub(super) fn new(die: Die, function: Die, pc: u64) -> Scope {
        Scope {
            die,
            blocks: Vec::new(),
            function,
            pc,
            is_twin: false,
        }
    }

    /// Its address, in the terms of its DWARF.
    pub fn address(&self) -> u64 {
        self.pc
    }

    /// The demangled name. An unmangled linkage name is an alias such as glibc's `__GI_abort`, and
    /// is passed over.
    pub fn name(&self) -> Option<String> {
        self.die
            .linkage_name()
            .and_then(|name| demangled(&name))
            .or_else(|| self.die.name())
    }

    /// The language of its source.
    pub fn language(&self) -> Language {
        // With link-time optimisation, only the origin is in a unit of the right language.
        let languages = self.die.with_origins().filter_map(|die| die.language());
        languages.last().unwrap_or(Language::Other)
    }

    /// Whether the compiler wrote it, like an implicit destructor.
    pub fn is_artificial(&self) -> bool {
        self.die
            .with_origins()
            .any(|die| die.flag(gimli::DW_AT_artificial))
    }

    /// What it returns.
    pub fn return_type(&self) -> Option<Type> {
        Type::of(&self.die)
    }

    /// The parameters in order, then the locals from the outermost block inwards.
    pub fn variables(&self) -> Vec<Variable> {
        let mut variables = self.declared();
        variables.retain(|variable| !variable.name.is_empty());
        variables
    }

    /// The parameters in order, even those without a name.
    pub fn parameters(&self) -> Vec<Variable> {
        let mut variables = self.declared();
        variables.retain(Variable::is_parameter);
        variables
    }

    fn declared(&self) -> Vec<Variable> {
        if self.is_twin {
            return self.borrowed_parameters().unwrap_or_default();
        }
        let mut variables = Vec::new();
        let mut positions = FxHashMap::default();
        for block in std::iter::once(&self.die).chain(&self.blocks) {
            for die in in_source_order(block) {
                let is_variable = matches!(
                    die.tag(),
                    gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable
                );
                if !is_variable || die.flag(gimli::DW_AT_declaration) {
                    continue;
                }
                // gcc may move the instances of a function's variables into a block of its own.
                if let Some(origin) = die.follow(gimli::DW_AT_abstract_origin)
                    && let Some(earlier) = positions.remove(&origin.identity())
                {
                    variables[earlier] = None;
                }
                positions.insert(die.identity(), variables.len());
                variables.push(Variable::new(die, block, self));
            }
        }
        variables.into_iter().flatten().collect()
    }

    /// The same function and blocks, with their variables as they are at another address.
    #[must_use]
    pub fn seen_from(self, pc: u64) -> Scope {
        Scope { pc, ..self }
    }

    /// Parameters that are passed alike are in the same places on entry. What the code does with
    /// them later may be other variables' business in each source.
    fn borrowed_parameters(&self) -> Option<Vec<Variable>> {
        let parameters = |function: &Die| -> Option<Vec<_>> {
            let entries = in_source_order(function).into_iter();
            entries
                .filter(|die| die.tag() == gimli::DW_TAG_formal_parameter)
                .map(|die| Some((Type::of(&die)?, die)))
                .collect()
        };
        let (own, kept) = (parameters(&self.die)?, parameters(&self.function)?);
        let entry = self.function.ranges().first()?.begin;
        let is_alike = own.len() == kept.len()
            && own
                .iter()
                .zip(&kept)
                .all(|(a, b)| is_passed_alike(&a.0, &b.0));
        // A struct may be returned through a hidden parameter.
        let returns_record =
            |die| Type::of(die).is_some_and(|it| matches!(it.shape(), Shape::Record));
        if !is_alike || returns_record(&self.die) || returns_record(&self.function) {
            return None;
        }
        let borrow = |((_, own), (_, kept))| {
            Some(Variable::new(own, &self.function, self)?.placed_as(kept, entry))
        };
        Some(own.into_iter().zip(kept).filter_map(borrow).collect())
    }

    /// clang gives a tail call its own address, in place of the next one.
    pub(super) fn call_site(&self, return_address: u64) -> Option<Die> {
        let is_the_call = |die: &Die| match die.tag() {
            gimli::DW_TAG_call_site => {
                die.address(gimli::DW_AT_call_return_pc) == Some(return_address)
                    || die.address(gimli::DW_AT_call_pc) == Some(self.pc)
            }
            gimli::DW_TAG_GNU_call_site => die.address(gimli::DW_AT_low_pc) == Some(return_address),
            _ => false,
        };
        self.blocks
            .iter()
            .rev()
            .chain([&self.die, &self.function])
            .flat_map(contents)
            .find(is_the_call)
    }

    /// The value that the call which returns to `return_address` passed in a register, where the
    /// compiler recorded it.
    pub fn passed_in(
        &self,
        register: u16,
        return_address: u64,
        machine: &dyn Machine,
    ) -> Option<u64> {
        let call = self.call_site(return_address)?;
        let in_register = |die: &Die| {
            die.expression(gimli::DW_AT_location, self.pc)?
                .register()
                .map(|(number, _)| number)
        };
        let parameter = call
            .children()
            .into_iter()
            .find(|die| in_register(die) == Some(register))?;
        let value = [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value]
            .iter()
            .find_map(|&name| parameter.expression(name, self.pc))?;
        expression::number(
            &value
                .run(machine, None, Some((&self.function, self.pc)))
                .ok()?,
            machine,
        )
    }
}

fn is_passed_alike(one: &Type, other: &Type) -> bool {
    let is_float = |ty: &Type| match ty.shape() {
        Shape::Scalar(encoding) => Some(encoding == super::Encoding::Float),
        Shape::Pointer(_) | Shape::Reference(_) | Shape::Enumeration(_) => Some(false),
        _ => None,
    };
    one.size() == other.size() && is_float(one).is_some_and(|it| Some(it) == is_float(other))
}

/// An instance lists only what it kept, in any order. Its origin has everything.
fn in_source_order(block: &Die) -> Vec<Die> {
    let entries = contents(block);
    let Some(origin) = block.follow(gimli::DW_AT_abstract_origin) else {
        return entries;
    };
    let mut ordered = contents(&origin);
    let mut positions: FxHashMap<_, _> = ordered.iter().map(Die::identity).zip(0..).collect();
    for kept in entries {
        let origin = kept.follow(gimli::DW_AT_abstract_origin);
        match origin.and_then(|it| positions.remove(&it.identity())) {
            Some(position) => ordered[position] = kept,
            None => ordered.push(kept),
        }
    }
    ordered
}

/// The children, with C++ parameter packs opened.
fn contents(die: &Die) -> Vec<Die> {
    let opened = |child: Die| match child.tag() {
        gimli::DW_TAG_GNU_formal_parameter_pack => child.children(),
        _ => vec![child],
    };
    die.children().into_iter().flat_map(opened).collect()
}
