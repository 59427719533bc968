//! Types, read on demand.

use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DwTag};
use names::Language;

use super::die::{Die, LONGEST_CHAIN};

/// A type as the source names it, typedefs and qualifiers included.
#[derive(Clone)]
pub struct Type {
    pub(super) die: Die,
    /// For a row of a multi-dimensional array, how many of its dimensions have been indexed.
    indexed: usize,
    known: Arc<Known>,
}

/// What takes a walk through typedefs, and is asked again and again.
#[derive(Default)]
struct Known {
    bare: OnceLock<Option<Die>>,
    size: OnceLock<Option<u64>>,
    /// What it points to, holds or returns.
    inner: OnceLock<Option<Type>>,
}

/// What a type is under its typedefs and qualifiers.
pub enum Shape {
    /// A number, a character or a boolean.
    Scalar(Encoding),
    /// A pointer, or a Rust reference or `Box`, to this type or to `void`.
    Pointer(Option<Type>),
    /// A C++ reference.
    Reference(Type),
    /// The element type, and the length if it is fixed.
    Array(Type, Option<u64>),
    /// A struct, class or union.
    Record,
    /// The names and values of a plain enumeration.
    Enumeration(Vec<(String, u64)>),
    /// A function, which returns this.
    Function(Option<Type>),
    /// Anything else.
    Other,
}

/// How a scalar's bytes read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "DWARF's own classes")]
pub enum Encoding {
    Signed,
    Unsigned,
    Character,
    SignedCharacter,
    Boolean,
    Float,
}

fn is_alias(die: &Die) -> bool {
    matches!(
        die.tag(),
        gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
    )
}

pub(super) fn is_record(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
    )
}

impl Type {
    pub(super) fn new(die: Die) -> Type {
        Type {
            die,
            indexed: 0,
            known: Arc::default(),
        }
    }

    pub(super) fn of(owner: &Die) -> Option<Type> {
        Some(Type::new(
            owner
                .holder_of(gimli::DW_AT_type)?
                .follow(gimli::DW_AT_type)?,
        ))
    }

    /// Without typedefs and qualifiers. `None` for `void`.
    pub(super) fn bare(&self) -> Option<Die> {
        self.known.bare.get_or_init(|| self.find_bare()).clone()
    }

    fn find_bare(&self) -> Option<Die> {
        let mut die = self.die.clone();
        for _ in 0..LONGEST_CHAIN {
            if !is_alias(&die) {
                return die.follow(gimli::DW_AT_signature).or(Some(die));
            }
            die = die.follow(gimli::DW_AT_type)?;
        }
        None
    }

    /// The lengths of an array's remaining dimensions.
    pub(super) fn dimensions(&self, array: &Die) -> Vec<Option<u64>> {
        let ranges = array
            .children()
            .into_iter()
            .filter(|child| child.tag() == gimli::DW_TAG_subrange_type);
        let length = |range: Die| {
            if let Some(count) = range.number(gimli::DW_AT_count) {
                return Some(count);
            }
            let first = range.number(gimli::DW_AT_lower_bound).unwrap_or(0);
            let last = range.number(gimli::DW_AT_upper_bound)?;
            Some(last.wrapping_add(1).wrapping_sub(first))
        };
        ranges.skip(self.indexed).map(length).collect()
    }

    /// What it is.
    pub fn shape(&self) -> Shape {
        let Some(die) = self.bare() else {
            return Shape::Other;
        };
        let inner = self.known.inner.get_or_init(|| Type::of(&die)).clone();
        match (die.tag(), inner) {
            (gimli::DW_TAG_base_type, _) => match die.raw.attr_value(gimli::DW_AT_encoding) {
                Some(AttributeValue::Encoding(gimli::DW_ATE_signed)) => {
                    Shape::Scalar(Encoding::Signed)
                }
                Some(AttributeValue::Encoding(gimli::DW_ATE_unsigned)) => {
                    Shape::Scalar(Encoding::Unsigned)
                }
                Some(AttributeValue::Encoding(gimli::DW_ATE_signed_char)) => {
                    Shape::Scalar(Encoding::SignedCharacter)
                }
                Some(AttributeValue::Encoding(gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF)) => {
                    Shape::Scalar(Encoding::Character)
                }
                Some(AttributeValue::Encoding(gimli::DW_ATE_boolean)) => {
                    Shape::Scalar(Encoding::Boolean)
                }
                Some(AttributeValue::Encoding(gimli::DW_ATE_float)) => {
                    Shape::Scalar(Encoding::Float)
                }
                _ => Shape::Other,
            },
            (gimli::DW_TAG_pointer_type, target) => {
                Shape::Pointer(target.filter(|target| !target.is_void()))
            }
            (gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type, Some(target)) => {
                Shape::Reference(target)
            }
            (gimli::DW_TAG_array_type, Some(element)) => match self.dimensions(&die)[..] {
                [length, _, ..] => Shape::Array(
                    Type {
                        indexed: self.indexed + 1,
                        ..Type::new(die)
                    },
                    length,
                ),
                [length] => Shape::Array(element, length),
                [] => Shape::Array(element, None),
            },
            (gimli::DW_TAG_enumeration_type, _) => {
                let enumerator =
                    |child: &Die| Some((child.name()?, child.number(gimli::DW_AT_const_value)?));
                Shape::Enumeration(die.children().iter().filter_map(enumerator).collect())
            }
            (gimli::DW_TAG_subroutine_type, result) => Shape::Function(result),
            (tag, _) if is_record(tag) => Shape::Record,
            _ => Shape::Other,
        }
    }

    fn is_void(&self) -> bool {
        self.bare().is_none()
    }

    /// Its size in bytes.
    pub fn size(&self) -> Option<u64> {
        *self.known.size.get_or_init(|| self.find_size())
    }

    fn find_size(&self) -> Option<u64> {
        let (mut ty, mut count) = (self.clone(), 1_u64);
        for _ in 0..LONGEST_CHAIN {
            let die = ty.bare()?;
            let size = match die.tag() {
                gimli::DW_TAG_array_type => {
                    count = ty
                        .dimensions(&die)
                        .into_iter()
                        .try_fold(count, |count, length| count.checked_mul(length?))?;
                    ty = Type::of(&die)?;
                    continue;
                }
                gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type => die.unit.raw.header.address_size().into(),
                _ => die.number(gimli::DW_AT_byte_size)?,
            };
            return size.checked_mul(count);
        }
        None
    }

    /// The name of the type under its typedefs, without its namespace.
    pub fn bare_name(&self) -> Option<String> {
        self.bare()?.name()
    }

    /// For a pointer in Rust, whether it is `*const T` or `*mut T`, and not a reference or a `Box`.
    pub fn is_raw_pointer(&self) -> bool {
        self.bare_name().is_none_or(|name| name.starts_with('*'))
    }

    /// Whether it is a union.
    pub fn is_union(&self) -> bool {
        self.bare()
            .is_some_and(|die| die.tag() == gimli::DW_TAG_union_type)
    }

    /// Whether its unit says only that it exists. See [`Binary::definition`](crate::Binary).
    pub fn is_declared_only(&self) -> bool {
        self.bare()
            .is_some_and(|die| is_record(die.tag()) && die.flag(gimli::DW_AT_declaration))
    }

    /// The namespaces and types around the type under its typedefs, and then its own name.
    pub fn path(&self) -> Option<Vec<String>> {
        self.bare()?.path()
    }

    /// The language of the unit that describes it, if that says.
    pub fn language(&self) -> Option<Language> {
        self.bare()?.language()
    }

    /// Whether both are one type under their typedefs, perhaps described by two units.
    pub fn is_same_as(&self, other: &Type) -> bool {
        let Some((own, other)) = self.bare().zip(other.bare()) else {
            return false;
        };
        let name = own.name();
        own == other || (name.is_some() && name == other.name() && own.path() == other.path())
    }

    /// What its address is a multiple of, if its struct is not packed. DWARF states that only
    /// where the source did.
    pub fn alignment(&self) -> u64 {
        /// Damaged types may hold each other.
        const MOST_PARTS: usize = 256;
        let mut alignment = 1;
        let mut pending = vec![self.clone()];
        for _ in 0..MOST_PARTS {
            let Some(ty) = pending.pop() else { break };
            let Some(die) = ty.bare() else { continue };
            let stated = [&ty.die, &die].map(|it| it.number(gimli::DW_AT_alignment));
            let natural = match ty.shape() {
                Shape::Record => {
                    pending.extend(ty.members().iter().map(|member| member.ty.clone()));
                    None
                }
                Shape::Array(element, _) if !die.flag(gimli::DW_AT_GNU_vector) => {
                    pending.push(element);
                    None
                }
                // A complex number is aligned as its parts are.
                Shape::Other => ty.size().map(|size| size / 2),
                _ => ty.size(),
            };
            let all = stated.into_iter().chain([natural]).flatten();
            alignment = all.fold(alignment, u64::max);
        }
        alignment
    }
}
