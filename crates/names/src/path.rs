//! A function's path: its name without what differs between builds, compilers and debuggers.

use crate::language::is_hash;

/// Stands for `->`, whose `>` would count as a bracket.
const ARROW: &str = "→";

/// `Cart::total` for `Cart<int>::total(bool) const`, and `shop::Cart::drop` for
/// `<shop::Cart<T> as Drop>::drop`. A closure goes by the function around it.
pub fn path(name: &str) -> String {
    if let Some(path) = crate::apple::path(name) {
        return path;
    }
    // Go's `main.(*Cart).Total` has its type in brackets.
    if let Some((package, rest)) = name.split_once(".(*")
        && let Some((receiver, method)) = rest.split_once(").")
    {
        return without_brackets(&format!("{package}.{receiver}.{method}"));
    }
    let name = without_spellings(name);
    let (name, operator) = split_operator(&name);
    let name = match split_implementation(name) {
        Some((implementer, _, method)) => implementer + &without_brackets(method),
        None => without_brackets(name),
    };
    // What is left with spaces is a return type before the name, or a qualifier after it.
    let is_name = |word: &&str| !["", "const", "volatile", "&", "&&"].contains(word);
    let name = name.replace(" const::", "::");
    let name = name.split(' ').rfind(is_name).unwrap_or_default();
    let parts: Vec<_> = name.trim_start_matches(['*', '&']).split("::").collect();

    let is_closure =
        |part: &str| part.is_empty() || part.starts_with("$_") || part.starts_with("'lambda");
    let mut path = parts.clone();
    path.retain(|part| !is_closure(part) && !part.strip_prefix('h').is_some_and(is_hash));
    let is_lambda = operator == Some("operator()")
        && !path.is_empty()
        && matches!(parts[..], [.., class, ""] if is_closure(class));
    if !is_lambda {
        path.extend(operator);
    }
    let path = path.join("::").replace(ARROW, "->");
    // Julia's runtime has each exported function under two names.
    match path.strip_prefix("ijl_") {
        Some(rest) => format!("jl_{rest}"),
        None => path,
    }
}

/// The last part of a [`path`].
pub fn own_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

fn without_spellings(name: &str) -> String {
    let name = name
        .replace("(anonymous namespace)", "")
        .replace("`anonymous namespace'", "")
        .replace("->", ARROW);
    // `{impl#1}` is all that gdb has for the type of a Rust method, so it has to outlive brackets.
    let parts = name
        .split("::")
        .map(|part| match part.strip_prefix("{impl#") {
            Some(_) if part.ends_with('}') => &part[1..part.len() - 1],
            _ => part,
        });
    parts.collect::<Vec<_>>().join("::")
}

/// The type, the trait and the rest of Rust's `<Type as Trait>::method`.
pub(crate) fn split_implementation(name: &str) -> Option<(String, Option<String>, &str)> {
    let rest = name.strip_prefix('<')?;
    let (inside, rest) = rest.split_at(closing(rest)?);
    if !rest.starts_with(">::") {
        return None;
    }
    // The type may be a closure in a method, as in `<<Type>::method::{closure#0} as Trait>`.
    let inside = match inside
        .strip_prefix('<')
        .and_then(|it| Some(it.split_at(closing(it)?)))
    {
        Some((outer, rest)) => {
            let outer = without_brackets(outer);
            let outer = outer.split(" as ").next().unwrap_or_default();
            outer.to_owned() + &without_brackets(&rest[1..])
        }
        None => without_brackets(inside),
    };
    let (implementer, implemented) = match inside.split_once(" as ") {
        Some((implementer, implemented)) => (implementer, Some(implemented.to_owned())),
        None => (&*inside, None),
    };
    // It may be `&mut Type` or `dyn Trait`.
    let implementer = implementer.trim_start_matches(['&', '*']);
    let implementer = implementer.rsplit(' ').next().unwrap_or_default();
    Some((implementer.into(), implemented, &rest[1..]))
}

/// The path up to the first `operator` that is outside brackets, and that operator.
fn split_operator(name: &str) -> (&str, Option<&str>) {
    const WORD: &str = "operator";
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if !name.contains(WORD) {
        return (name, None);
    }
    let mut depth = 0;
    let start = name.char_indices().find(|&(at, character)| {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        depth == 0
            && name[at..].starts_with(WORD)
            && !name[..at].ends_with(is_word)
            && !name[at + WORD.len()..].starts_with(is_word)
    });
    let Some((at, _)) = start else {
        return (name, None);
    };
    let rest = &name[at + WORD.len()..];
    let with_brackets = ["()", "<<=", "<=>", "<<", "<=", "<"];
    let length = match with_brackets.iter().find(|sign| rest.starts_with(**sign)) {
        Some(sign) => sign.len(),
        None if rest.starts_with(' ') => rest.find(['(', '<']).unwrap_or(rest.len()),
        None => rest.find(['(', '<', ' ']).unwrap_or(rest.len()),
    };
    (&name[..at], Some(&name[at..at + WORD.len() + length]))
}

fn step(character: char) -> i32 {
    match character {
        '<' | '(' | '[' | '{' => 1,
        '>' | ')' | ']' | '}' => -1,
        _ => 0,
    }
}

/// Where the bracket that was opened before `text` closes.
pub(crate) fn closing(text: &str) -> Option<usize> {
    let mut depth = 1;
    for (at, character) in text.char_indices() {
        depth += step(character);
        if depth == 0 {
            return Some(at);
        }
    }
    None
}

pub(crate) fn without_brackets(text: &str) -> String {
    let mut outside = String::new();
    let mut depth = 0;
    for character in text.chars() {
        depth += step(character);
        if depth <= 0 && step(character) == 0 {
            outside.push(character);
        }
    }
    outside
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(path: &str, spellings: &[&str]) {
        for spelling in spellings {
            assert_eq!(super::path(spelling), path, "{spelling}");
        }
    }

    #[test]
    fn cpp_names_lose_types_and_qualifiers() {
        check(
            "Cart::total",
            &[
                "Cart::total",
                "Cart<int>::total(bool) const",
                "Cart::total() const &",
                "long Cart::total<std::pair<int, long> >()",
                "(anonymous namespace)::Cart::total[abi:cxx11](void (*)(int)) &&",
            ],
        );
        check("Cart::~Cart", &["Cart::~Cart()"]);
        check("construct", &["void construct<int>(int)"]);
    }

    #[test]
    fn operators_keep_their_signs() {
        check(
            "Less::operator()",
            &[
                "Less::operator()(int, int) const",
                "Less<int>::operator()<int>",
            ],
        );
        check(
            "Money::operator<",
            &[
                "Money::operator<(Money const&) const",
                "bool Money::operator< <int>(int)",
            ],
        );
        check("Ptr::operator->", &["Ptr<Node>::operator->() const"]);
        check("operator new", &["operator new(unsigned long)"]);
    }

    #[test]
    fn a_rust_method_goes_by_its_type() {
        check(
            "shop::Cart::drop",
            &[
                "<shop::Cart<T> as core::ops::Drop>::drop",
                "<shop::Cart<fn() -> u8>>::drop",
            ],
        );
        check(
            "shop::Cart::ship::call_once",
            &[
                "<<shop::Cart>::ship<u8>::{closure#1} as core::ops::FnOnce<()>>::call_once",
                "<<shop::Cart as shop::Ship>::ship::{closure#0} as core::ops::FnOnce<()>>::call_once",
            ],
        );
        check("shop::impl#1::drop", &["shop::{impl#1}::drop<u8>"]);
    }

    #[test]
    fn a_closure_goes_by_the_function_around_it() {
        check(
            "shop::ship",
            &[
                "shop::ship::{{closure}}",
                "shop::ship::<u8>::{closure#1}",
                "shop::ship::h0123456789abcdef",
            ],
        );
        check(
            "run",
            &[
                "run()::{lambda(int)#1}::operator()(int) const",
                "run()::$_0::operator()(int) const",
            ],
        );
        check(
            "Cart::total",
            &["Cart::total() const::{lambda()#1}::operator()() const"],
        );
    }

    #[test]
    fn julias_runtime_has_one_name_for_each_function() {
        check(
            "jl_apply_generic",
            &["ijl_apply_generic", "jl_apply_generic"],
        );
    }
}
