//! The bad pointer or divisor: its value, its history and its name.

use cpu::{Expr, Memory};
use report::{Address, Role, build};
use symbols::AddressSpace;

use crate::name::Namer;
use crate::scene::{Position, Scene};
use crate::trace::{Location, Reach, Source, Tracer, Value, pointer};

/// A pointer below this is null.
pub(crate) const NULL_PAGE: u64 = 4096;
const LONGEST_ORIGIN: usize = 24;
/// How many callers are asked for their own name for the value.
const MOST_CALLERS: usize = 3;

/// What the faulting instruction wanted the value for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Address,
    /// A divisor, or where to jump.
    Itself,
}

pub(crate) struct Finding {
    /// With frames still as positions.
    pub culprit: report::Culprit,
    pub named_in: Option<Position>,
    pub passed_as: Vec<(Position, String)>,
    /// What to call it in a sentence, and what that was.
    pub subject: Option<(String, Option<u64>)>,
    /// The name and value of an index that was added to it.
    pub index: Option<(String, i64)>,
    pub field: Option<report::Field>,
    /// Whether the pointer was null before any offset was added.
    pub is_null: bool,
    pub note: Option<String>,
}

pub(crate) fn find(scene: Scene, tracer: &Tracer, frame: usize, operand: &Expr, usage: Use) -> Option<Finding> {
    let space = scene.space;
    let value = tracer.trace(frame, operand, Reach::Callers);
    let blamed = scene.blamed().unwrap_or(Position { frame, depth: 0 });
    let namer = Namer::new(scene, tracer, blamed);
    let chain = match usage {
        Use::Address => {
            pointer::bases(space, &value, &|value| namer.name(value).is_some_and(|named| named.is_pointer()))
        }
        Use::Itself => value.widths().collect(),
    };
    let is_null = |value: &&Value| usage == Use::Address && value.number.is_some_and(|number| number < NULL_PAGE);
    let deepest_null = chain.iter().rposition(is_null);
    let name_in = |namer: &Namer, index: usize| match usage {
        Use::Address => namer.name_pointer(chain[index], &value).map(|(named, field)| (index, named, field)),
        Use::Itself => namer.name(chain[index]).map(|named| (index, named, None)),
    };
    // For a null pointer, the null one is the bug. For any other, the nearest one that has a name.
    let order: Vec<_> = deepest_null.map_or((0..chain.len()).collect(), |deepest| (0..=deepest).rev().collect());
    let best_in = |namer: &Namer| order.iter().find_map(|&index| name_in(namer, index));
    let best = best_in(&namer).or_else(|| namer.thoroughly(|| best_in(&namer)));
    let in_register = |value: &&Value| register(value, frame).is_some();
    let index =
        best.as_ref().map(|(index, ..)| *index).or(deepest_null).or(chain.iter().position(in_register)).unwrap_or(0);
    let bad = chain[index];
    if matches!(bad.source, Source::Constant | Source::FrameAddress) && bad.steps.is_empty() && best.is_none() {
        return None;
    }

    let callers =
        scene.positions().filter(|caller| *caller > blamed && scene.role(*caller) == Role::Program).take(MOST_CALLERS);
    let is_seen_in = |caller: &Position| {
        chain.iter().flat_map(|value| &value.sightings).any(|sighting| sighting.frame == caller.frame)
    };
    let callers: Vec<_> =
        callers.filter(is_seen_in).map(|caller| (caller, Namer::new(scene, tracer, caller))).collect();
    let mut passed_as = Vec::new();
    let mut last = best.as_ref().map(|(_, named, _)| namer.spell(named));
    for (caller, namer) in &callers {
        let found = best_in(namer)
            .filter(|(at, named, _)| named.outwards == 0 && named.is_expression() && chain[*at].number == bad.number);
        let spelt = found.map(|(_, named, _)| namer.spell(&named));
        if spelt.is_some() && spelt != last {
            last = spelt.clone();
            passed_as.extend(spelt.map(|spelt| (*caller, spelt)));
        }
    }

    let namers: Vec<_> =
        std::iter::once((blamed, &namer)).chain(callers.iter().map(|(caller, namer)| (*caller, namer))).collect();
    let history = history(space, &chain, &namer);
    let origin = history.iter().flat_map(|value| origin_of(space, value, &namers)).take(LONGEST_ORIGIN).collect();
    let (named, field) = best.map(|(_, named, field)| (named, field)).unzip();
    let expression = named.as_ref().filter(|named| named.is_expression());
    let register = chain[..=index]
        .iter()
        .rev()
        .find_map(|value| register(value, frame))
        .map(|register| space.cpu.register_name(register));
    Some(Finding {
        culprit: build!(report::Culprit {
            register: register.map(String::from),
            value: bad.number.map(Address),
            expression: expression.map(|named| namer.spell(named)),
            r#type: expression.and_then(|named| Some(named.ty.as_ref()?.name(namer.language))),
            origin,
            stopped: history.last().and_then(|last| stopped(last)).map(String::from),
        }),
        named_in: expression.map(|named| Position { depth: blamed.depth + named.outwards, ..blamed }),
        passed_as,
        subject: named.as_ref().map(|named| (namer.spell(named), bad.number)),
        index: namer.index(bad, &value),
        field: field.flatten(),
        is_null: deepest_null.is_some(),
        note: changed_since(space, bad),
    })
}

fn register(value: &Value, frame: usize) -> Option<cpu::Reg> {
    value.sightings.iter().find_map(|sighting| match sighting.location {
        Location::Register(register) if sighting.frame == frame => Some(register),
        _ => None,
    })
}

/// The chain, then the pointer that its last value was loaded through, and so on.
fn history<'v>(space: &AddressSpace, chain: &[&'v Value], namer: &Namer) -> Vec<&'v Value> {
    let mut history = chain.to_vec();
    while let Some(Source::Load(address, _)) = history.last().map(|last| &last.source) {
        history
            .extend(pointer::bases(space, address, &|value| namer.name(value).is_some_and(|named| named.is_pointer())));
    }
    // Which way a loop was entered is not known, only that it was.
    let loop_start = history.iter().position(|value| matches!(value.source, Source::Either(_)));
    history.truncate(loop_start.map_or(history.len(), |index| index + 1));
    history
}

fn stopped(last: &Value) -> Option<&'static str> {
    match &last.source {
        Source::Unknown(reason) => Some(reason),
        Source::Either(_) if pointer::start_of_loop(last).is_some() => Some("a loop moved it along"),
        Source::Either(_) | Source::EarlierTurn => {
            Some("several paths set it, and the dump does not tell which one ran")
        }
        _ => None,
    }
}

/// One value's instructions, nearest first. In each function, the first to touch it says what it is called there.
fn origin_of(space: &AddressSpace, value: &Value, namers: &[(Position, &Namer)]) -> Vec<report::Instruction> {
    let row = |(index, &(frame, address)): (usize, &(usize, u64))| {
        let mut row = listed(space, address)?;
        let earlier = value.steps.get(index + 1);
        if earlier.is_none_or(|(earlier, _)| *earlier != frame) {
            let mut own = namers.iter().filter(|(position, _)| position.frame == frame);
            let named = own.find_map(|(_, namer)| namer.name(value).map(|named| namer.spell(&named)));
            row.produced = named.or_else(|| described(space, value).filter(|_| earlier.is_none()));
            row.value = value.number.filter(|_| row.produced.is_some()).map(Address);
        }
        Some(row)
    };
    value.steps.iter().enumerate().filter_map(row).collect()
}

/// What the symbol table alone says about a value.
fn described(space: &AddressSpace, value: &Value) -> Option<String> {
    let Source::Load(address, _) = &value.source else {
        return matches!(value.source, Source::Returned(_)).then(|| "the result".into());
    };
    let (object, offset) = match &address.source {
        Source::Binary(cpu::Op::Add, object, offset) => (&**object, offset.constant()?),
        _ => (&**address, 0),
    };
    let symbol_at = |address: u64| space.module_at(address).and_then(|_| space.symbol_at(address));
    Some(match &object.source {
        Source::FrameAddress if object.steps.is_empty() => "a value on the stack".into(),
        _ if let Some(symbol) = address.constant().and_then(symbol_at) => {
            format!("offset {:#x} of {}", address.number? - symbol.range.start, symbols::demangle(&symbol.name))
        }
        _ if (offset as i64) < 0 => format!("offset -{:#x} of an object", offset.wrapping_neg()),
        _ => {
            let vtable = object.presumed(space).and_then(|object| symbol_at(space.pointer(object)?));
            let class = vtable.and_then(|vtable| Some(symbols::demangle_type(vtable.name.strip_prefix("_ZTV")?)));
            format!(
                "offset {offset:#x} of {}",
                class.map_or("an object".into(), |class| format!("a {}", report::short_name(&class)))
            )
        }
    })
}

fn changed_since(space: &AddressSpace, value: &Value) -> Option<String> {
    let Source::Load(address, size) = &value.source else { return None };
    let now = space.integer(address.number?, *size).filter(|&now| value.number.is_some_and(|then| then != now))?;
    let by = if space.dump.threads.len() > 1 { ", perhaps by another thread" } else { "" };
    Some(format!("The memory that the value was loaded from has been changed since{by}: it now holds {now:#x}."))
}

/// An instruction as the report shows it.
pub(crate) fn listed(space: &AddressSpace, address: u64) -> Option<report::Instruction> {
    let mut text = space.cpu.listing(space, address)?.text;
    let target = space.cpu.instruction(space, address).and_then(|instruction| instruction.target()?.constant());
    if let Some(callee) = target.and_then(|target| space.symbol_at(space.through_stub(target).0)) {
        text += &format!(" <{}>", report::short_name(&symbols::demangle(&callee.name)));
    }
    let symbol = space.symbol_at(address);
    Some(build!(report::Instruction {
        address: Address(address),
        text,
        function: space.locate(address).pop().and_then(|real| real.function),
        offset: symbol.map(|symbol| address - symbol.range.start),
    }))
}
