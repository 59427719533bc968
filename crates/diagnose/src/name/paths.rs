//! From an offset in an object to a path of fields and indexes.

use cpu::Op;
use report::build;
use symbols::dwarf::{Language, Member, Shape, Type};

use super::{Named, Namer, Pointer, Term};
use crate::library::{self, Wrapper};
use crate::trace::{Source, Value};

/// Deeper than any real type, and the end of a cyclic one.
const DEEPEST: usize = 24;

/// A constant, plus values that each have a scale.
#[derive(Clone, Default)]
pub(super) struct Offset<'v> {
    constant: u64,
    terms: Vec<(&'v Value, u64)>,
    /// Whether a loop added to it, which shows that the pointer is to an array.
    is_stepped: bool,
}

impl<'v> Offset<'v> {
    pub fn plus(&self, constant: u64) -> Offset<'v> {
        Offset { constant: self.constant.wrapping_add(constant), ..self.clone() }
    }

    pub fn stepped(&self, by: u64) -> Offset<'v> {
        Offset { is_stepped: true, ..self.plus(by) }
    }

    pub fn is_zero(&self) -> bool {
        self.constant == 0 && self.terms.is_empty()
    }

    fn total(&self) -> Option<u64> {
        self.terms
            .iter()
            .try_fold(self.constant, |sum, (value, scale)| Some(sum.wrapping_add(value.number?.wrapping_mul(*scale))))
    }

    /// The whole offset or, where an index is unknown, that of the array's first element.
    pub fn likeliest(&self) -> u64 {
        self.total().unwrap_or(self.constant)
    }

    /// Removes the first unscaled term for which `recognise` has an answer.
    pub fn take_term<T>(&self, recognise: impl Fn(&Value) -> Option<T>) -> Option<(T, Offset<'v>)> {
        let mut terms = self.terms.iter().enumerate().filter(|(_, (_, scale))| *scale == 1);
        let (index, found) = terms.find_map(|(index, (value, _))| Some((index, recognise(value)?)))?;
        let mut rest = self.clone();
        rest.terms.remove(index);
        Some((found, rest))
    }
}

/// What is left to explain on the way down a type.
#[derive(Clone)]
struct Goal<'v> {
    at: u64,
    indexes: Vec<(&'v Value, u64)>,
    /// Whether `at` includes what the indexes add.
    is_total: bool,
    size: Option<u64>,
    depth: usize,
}

impl<'v> Goal<'v> {
    /// By the indexes' values if they are known, then by their scales alone, which also fits an index out of bounds.
    fn attempts(offset: &Offset<'v>, size: Option<u64>) -> impl Iterator<Item = Goal<'v>> {
        let goal = |at, is_total| Goal { at, indexes: offset.terms.clone(), is_total, size, depth: 0 };
        let symbolic = (!offset.terms.is_empty()).then(|| goal(offset.constant, false));
        offset.total().map(|total| goal(total, true)).into_iter().chain(symbolic)
    }

    fn inside(&self, offset: u64) -> Goal<'v> {
        Goal { at: self.at.wrapping_sub(offset), depth: self.depth + 1, ..self.clone() }
    }

    fn is_met(&self, size: Option<u64>) -> bool {
        let is_explained = self.indexes.iter().all(|&(_, scale)| self.is_total && scale == 1);
        self.at == 0 && is_explained && (self.size.is_none() || self.size == size)
    }
}

impl Namer<'_> {
    /// `offset + value * scale`, taken apart as far as the values that variables hold.
    pub(super) fn added<'v>(&self, offset: &Offset<'v>, value: &'v Value, scale: u64) -> Offset<'v> {
        let is_variable = || !self.variables_holding(value).is_empty();
        match &value.source {
            _ if let Some(constant) = value.constant().filter(|_| !is_variable()) => {
                offset.plus(constant.wrapping_mul(scale))
            }
            Source::Binary(Op::Add, left, right) if !is_variable() => {
                self.added(&self.added(offset, left, scale), right, scale)
            }
            Source::Binary(Op::Subtract, left, right) if !is_variable() => {
                self.added(&self.added(offset, left, scale), right, scale.wrapping_neg())
            }
            Source::Binary(Op::Multiply, left, right) if let Some(by) = right.constant().filter(|_| !is_variable()) => {
                self.added(offset, left, scale.wrapping_mul(by))
            }
            _ => {
                // Compilers multiply by adding a value to itself.
                let mut sum = offset.clone();
                match sum.terms.iter_mut().find(|(term, _)| term.is_same_as(value) && term.number == value.number) {
                    Some((_, total)) => *total = total.wrapping_add(scale),
                    None => sum.terms.push((value, scale)),
                }
                sum
            }
        }
    }

    /// The name and value of the one variable index that was added to `pointer` on the way to `address`.
    pub fn index(&self, pointer: &Value, address: &Value) -> Option<(String, i64)> {
        let offset = self.added(&Offset::default(), address, 1);
        let mut indexes = offset.terms.iter().map(|&(term, _)| term).filter(|&term| !std::ptr::eq(term, pointer));
        let index = indexes.next().filter(|_| indexes.next().is_none())?;
        let named = self.name(index).filter(|named| !named.is_pointer() && named.outwards == 0)?;
        Some((self.spell(&named), index.number? as i64))
    }

    /// The scalars and pointers that start at an offset in `object`.
    pub(super) fn parts_at(&self, object: Named, offset: u64, size: Option<u64>) -> Vec<Named> {
        self.inside(&object, &Offset::default().plus(offset), size)
    }

    pub(super) fn inside(&self, object: &Named, offset: &Offset, size: Option<u64>) -> Vec<Named> {
        Goal::attempts(offset, size)
            .map(|goal| self.descend(object, &goal))
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    /// The same, in what `pointer` points to: one object, or an array of them.
    pub(super) fn through(&self, pointer: &Named, offset: &Offset, size: Option<u64>) -> Vec<Named> {
        let Some((style, Some(target))) = pointer.pointer.as_ref().filter(|_| pointer.is_expression()) else {
            return Vec::new();
        };
        let target = &target.defined(self.class_search.get());
        let attempt = |goal: Goal| {
            if let Term::Data(sequence) = &pointer.term {
                return self.element(&Named { term: (**sequence).clone(), ..pointer.clone() }, target, None, &goal);
            }
            let object = self.part(pointer, Term::Target(Box::new(pointer.term.clone()), *style), target);
            let direct = self.descend(&object, &goal);
            let is_record = matches!(target.shape(), Shape::Record);
            if *style != Pointer::Raw || (!direct.is_empty() && (is_record || !offset.is_stepped)) {
                return direct;
            }
            // A constant offset past a struct's end is as likely a cast to a larger struct as an index.
            let may_be_cast = || {
                is_record
                    && !offset.is_stepped
                    && goal.indexes.is_empty()
                    && self.scopes.first().is_none_or(|scope| scope.is_extended(target))
            };
            Some(self.element(pointer, target, None, &goal))
                .filter(|found| !found.is_empty() && !may_be_cast())
                .unwrap_or_default()
        };
        Goal::attempts(offset, size).map(attempt).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The field that `address` names, given that it was computed from `pointer`, which has this name.
    pub(super) fn field(&self, named: &Named, pointer: &Value, address: &Value) -> Option<report::Field> {
        let (_, target) = named.pointer.as_ref()?;
        let parent = target
            .as_ref()
            .filter(|target| matches!(target.shape(), Shape::Record) && library::wrapper(target).is_none())?;
        let root = Named::new(Term::Name(String::new()), Some(parent.clone()), self.language);
        let offset = address.number?.wrapping_sub(pointer.number?);
        let [part] = &self.parts_at(root, offset, None)[..] else { return None };
        let name = self.spell(part).strip_prefix('.').filter(|_| part.is_expression())?.to_owned();
        Some(build!(report::Field {
            name,
            r#type: part.ty.as_ref()?.name(self.language),
            parent: parent.name(self.language).trim_start_matches("const ").into()
        }))
    }

    fn part(&self, whole: &Named, term: Term, ty: &Type) -> Named {
        Named {
            outwards: whole.outwards,
            is_through_union: whole.is_through_union,
            ..Named::new(term, Some(ty.clone()), self.language)
        }
    }

    fn descend(&self, object: &Named, goal: &Goal) -> Vec<Named> {
        let Some(ty) = object.ty.as_ref().filter(|_| goal.depth < DEEPEST) else { return Vec::new() };
        let ty = &ty.defined(self.class_search.get());
        let word = Some(u64::from(self.scene.space.cpu.word));
        let as_pointer = |offset, term, style, target| {
            Vec::from_iter(goal.inside(offset).is_met(word).then(|| Named {
                term,
                pointer: Some((style, target)),
                ..object.clone()
            }))
        };
        match ty.shape() {
            Shape::Array(element, length) => self.element(object, &element, length.filter(|&length| length > 1), goal),
            Shape::Record => match library::wrapper(ty) {
                Some(Wrapper::Pointer { offset, target }) => {
                    let style = if self.language == Language::Rust { Pointer::Automatic } else { Pointer::Raw };
                    as_pointer(offset, object.term.clone(), style, target)
                }
                Some(Wrapper::Sequence(sequence)) => as_pointer(
                    sequence.start,
                    Term::Data(Box::new(object.term.clone())),
                    Pointer::Raw,
                    Some(sequence.element),
                ),
                Some(Wrapper::Transparent(member)) => {
                    self.descend(&self.part(object, object.term.clone(), &member.ty), &goal.inside(member.offset))
                }
                Some(Wrapper::Opaque) => Vec::new(),
                None => ty.members().iter().flat_map(|member| self.member(object, ty, member, goal)).collect(),
            },
            _ => Vec::from_iter(goal.is_met(ty.size()).then(|| object.clone())),
        }
    }

    fn member(&self, object: &Named, ty: &Type, member: &Member, goal: &Goal) -> Vec<Named> {
        // An array at the end of a struct may be longer than it says.
        let is_flexible = || {
            matches!(member.ty.shape(), Shape::Array(_, None | Some(0 | 1)))
                && ty.members().iter().all(|other| other.offset <= member.offset)
        };
        let into = goal.at.checked_sub(member.offset).filter(|&into| (into as i64) >= 0 && member.bits.is_none());
        let is_declared_only = || {
            matches!(member.ty.shape(), Shape::Record)
                && ty.members().iter().all(|other| !(member.offset + 1..=goal.at).contains(&other.offset))
        };
        if !into.is_some_and(|into| member.ty.size().map_or_else(is_declared_only, |size| into < size) || is_flexible())
        {
            return Vec::new();
        }
        let whole = || Box::new(object.term.clone());
        let term = match member.name.as_deref() {
            None => object.term.clone(),
            Some("Some") if member.variant.is_some() => Term::Unwrapped(whole()),
            // Other variants are reached by patterns, which are not expressions.
            Some(_) if member.variant.is_some() => return Vec::new(),
            Some("__0") if ty.bare_name().as_deref() == Some("Some") => object.term.clone(),
            Some(name) if name.starts_with("_vptr") => Term::Vtable(whole()),
            Some(name) if self.language == Language::Rust => {
                Term::Field(whole(), name.strip_prefix("__").unwrap_or(name).into())
            }
            Some(name) => Term::Field(whole(), name.into()),
        };
        let part =
            Named { is_through_union: object.is_through_union || ty.is_union(), ..self.part(object, term, &member.ty) };
        self.descend(&part, &goal.inside(member.offset))
    }

    fn element(&self, array: &Named, element: &Type, length: Option<u64>, goal: &Goal) -> Vec<Named> {
        let Some(stride) = element.size().filter(|&stride| stride > 0 && (goal.at as i64) >= 0) else {
            return Vec::new();
        };
        let position = goal.at / stride;
        let mut inner = goal.inside(position * stride);
        let variable =
            inner.indexes.iter().position(|&(_, scale)| scale == stride).map(|index| inner.indexes.remove(index).0);
        let named = variable.and_then(|value| {
            self.name(value).filter(|named| named.outwards == array.outwards || named.outwards == 0).zip(Some(value))
        });
        let index = match named {
            _ if length.is_some_and(|length| position >= length) => return Vec::new(),
            Some((named, value)) => match position.wrapping_sub(value.number.filter(|_| goal.is_total).unwrap_or(0)) {
                0 => named.term,
                by => Term::Plus(Box::new(named.term), by as i64),
            },
            None if goal.is_total || variable.is_none() => Term::Name(position.to_string()),
            None if let Some(number) = variable.and_then(|value| value.number) => {
                Term::Name((position.wrapping_add(number) as i64).to_string())
            }
            None => return Vec::new(),
        };
        self.descend(&self.part(array, Term::Index(Box::new(array.term.clone()), Box::new(index)), element), &inner)
    }
}
