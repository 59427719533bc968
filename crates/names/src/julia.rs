//! The symbols of Julia's compiled methods.

use crate::path::closing;

/// What an image's symbols have for punctuation, each followed by a dot. Any other byte is two hex
/// digits and a dot.
const SPELLINGS: [(&str, u8); 27] = [
    ("NOT", b'!'),
    ("DQT", b'"'),
    ("YY", b'#'),
    ("REM", b'%'),
    ("AND", b'&'),
    ("SQT", b'\''),
    ("LPR", b'('),
    ("RPR", b')'),
    ("MUL", b'*'),
    ("SUM", b'+'),
    ("SUB", b'-'),
    ("DOT", b'.'),
    ("DIV", b'/'),
    ("COL", b':'),
    ("LT", b'<'),
    ("EQ", b'='),
    ("GT", b'>'),
    ("QQ", b'?'),
    ("AT", b'@'),
    ("LBR", b'['),
    ("RDV", b'\\'),
    ("RBR", b']'),
    ("POW", b'^'),
    ("TIC", b'`'),
    ("LCR", b'{'),
    ("OR", b'|'),
    ("RCR", b'}'),
];

/// `push!` for `julia_pushNOT._123`. `None` for a symbol that is not a method's.
pub fn julia_function(symbol: &str) -> Option<String> {
    let rest = ["julia_", "japi1_", "japi3_"]
        .iter()
        .find_map(|prefix| symbol.strip_prefix(prefix))?;
    let (mut rest, _) = rest
        .rsplit_once('_')
        .filter(|(_, number)| number.starts_with(|c: char| c.is_ascii_digit()))?;
    let mut name = Vec::new();
    while let Some((before, after)) = rest.split_once('.') {
        let spelt = SPELLINGS
            .iter()
            .find_map(|(word, byte)| Some((before.strip_suffix(word)?, *byte)));
        let hex = || {
            before
                .split_at_checked(before.len().checked_sub(2)?)
                .and_then(|(plain, digits)| Some((plain, u8::from_str_radix(digits, 16).ok()?)))
        };
        let (plain, byte) = spelt.or_else(hex).unwrap_or((before, b'.'));
        name.extend(plain.bytes().chain([byte]));
        rest = after;
    }
    name.extend(rest.bytes());
    Some(String::from_utf8_lossy(&name).into())
}

/// Whether it is like `solve!(::Int64)`. C++ has `(::` only in the middle of a name, as in
/// `decltype(::fclose)`.
pub fn has_julia_types(name: &str) -> bool {
    let Some((_, types)) = name.split_once("(::") else {
        return false;
    };
    // `<:` opens nothing, and a long name is cut.
    let types = types.replace("<:", "").replace(">:", "");
    let rest = closing(&types).map_or("", |end| &types[end + 1..]);
    rest.is_empty() || rest.starts_with(" where ")
}

/// `solve!` for `#solve!#12(::Int64)` and for `julia_solveNOT._345`.
pub fn julia_path(name: &str) -> String {
    let name = match name.split_once("(::") {
        Some((name, _)) => name,
        None => name.trim_end_matches("()"),
    };
    let name = julia_function(name).unwrap_or_else(|| name.into());
    let is_name = |part: &&str| !part.bytes().all(|byte| byte.is_ascii_digit());
    name.split('#').find(is_name).unwrap_or("closure").into()
}

#[cfg(test)]
mod tests {
    use super::{has_julia_types, julia_path};

    #[test]
    fn cpps_global_scope_is_no_type_of_julias() {
        for name in [
            "push!(::Vector{<:Real}, ::Int64)",
            "<=(::T, ::typeof(sin)) where T",
            "f(::Tuple{Int64, …",
        ] {
            assert!(has_julia_types(name), "{name}");
        }
        for name in [
            "std::unique_ptr<FILE, decltype(::fclose)*>::reset()",
            "decltype(::get(1)) wrap<int>(int)",
            "f(int)",
        ] {
            assert!(!has_julia_types(name), "{name}");
        }
    }

    #[test]
    fn every_spelling_of_a_method_has_one_path() {
        for spelling in [
            "solve!",
            "solve!()",
            "#solve!#12(::Int64)",
            "#solve!##0",
            "julia_solveNOT._345.1",
        ] {
            assert_eq!(julia_path(spelling), "solve!");
        }
        assert_eq!(julia_path("#7"), julia_path("#12#13"));
    }

    #[test]
    fn symbols_read_as_julia_names() {
        for (symbol, name) in [
            ("julia_pushNOT._123", Some("push!")),
            ("japi1_YY.waitYY.398_7.1", Some("#wait#398")),
            ("julia_run!_12", Some("run!")),
            ("julia_E2.88.9A._5", Some("√")),
            ("jfptr_run_12", None),
            ("julia_init", None),
        ] {
            assert_eq!(super::julia_function(symbol).as_deref(), name);
        }
    }
}
