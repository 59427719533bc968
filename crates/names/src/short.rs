//! Function and type names, cut down to what a reader needs.

/// Generic arguments up to this long are kept.
const LONGEST_ARGUMENTS: usize = 16;
const LONGEST_SHOWN: usize = 100;

/// Drops a C++ parameter list, and replaces long generic arguments with `<…>`.
pub fn short_name(name: &str) -> String {
    let mut short = String::new();
    let mut rest = without_parameters(name);
    // The rest would be clipped, and each bracket that never closes costs a search to the end.
    while short.chars().count() <= LONGEST_SHOWN
        && let Some(open) = rest.find('<')
    {
        let (before, from_bracket) = rest.split_at(open);
        short += before;
        // Rust's `<Type as Trait>::method` is the name itself, and so is C++'s `operator<`.
        let opens_arguments = !short.is_empty()
            && !short.trim_end_matches('<').ends_with("operator")
            && !short.ends_with([' ', '<']);
        let length = match closing_bracket(from_bracket) {
            Some(close) if opens_arguments => close + 1,
            _ => 1,
        };
        short += if length > LONGEST_ARGUMENTS {
            "<…>"
        } else {
            &from_bracket[..length]
        };
        rest = &from_bracket[length..];
    }
    short += rest;
    clipped(&short, LONGEST_SHOWN)
}

/// At most `longest` characters of `text`, and `…` if there were more.
pub fn clipped(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The last part of a path from any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn closing_bracket(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.char_indices().find_map(|(at, character)| {
        depth +=
            i32::from(character == '<') - i32::from(character == '>' && !text[..at].ends_with('-'));
        (depth == 0).then_some(at)
    })
}

pub(crate) fn without_parameters(name: &str) -> &str {
    // gcc names the parts of a coroutine so.
    let name = name
        .split_once(" [clone .")
        .map_or(name, |(whole, _)| whole);
    let unqualified = ["&&", "&", "volatile", "const"]
        .iter()
        .fold(name, |name, word| name.trim_end_matches(word).trim_end());
    let mut depth = 0;
    let open = unqualified
        .char_indices()
        .rev()
        .find_map(|(at, character)| {
            depth += i32::from(character == ')') - i32::from(character == '(');
            (depth == 0).then_some(at)
        });
    open.filter(|&open| {
        open > 0 && unqualified.ends_with(')') && !name[..open].ends_with("operator")
    })
    .map_or(name, |open| &name[..open])
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn names_shorten() {
        for (name, short) in [
            ("Cart::total() const", "Cart::total"),
            ("max<int>(int, int)", "max<int>"),
            (
                "std::vector<Item, std::allocator<Item> >::at(unsigned long) &&",
                "std::vector<…>::at",
            ),
            (
                "(anonymous namespace)::run(void (*)(int))",
                "(anonymous namespace)::run",
            ),
            ("operator<<(std::ostream&, Money const&)", "operator<<"),
            ("Less::operator()(int, int) const", "Less::operator()"),
            ("operator()", "operator()"),
            (
                "<alloc::vec::Vec<shop::order::Order> as core::ops::Drop>::drop",
                "<alloc::vec::Vec<…> as core::ops::Drop>::drop",
            ),
            ("call_once<fn() -> shop::Outcome, ()>", "call_once<…>"),
            ("to_const", "to_const"),
            (
                "serve(serve(Shop*)::_Z5serveP4Shop.Frame*) [clone .actor]",
                "serve",
            ),
        ] {
            assert_eq!(short_name(name), short);
        }
    }
}
