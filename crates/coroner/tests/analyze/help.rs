//! `--help`, the man page and completions.

use crate::support::Workshop;

fn commands(workshop: &Workshop) -> Vec<String> {
    let listed = workshop.run(r#""$ANALYZE" --help | sed '1,/^Commands:/d; /^$/,$d' | awk '{ print $1 }'"#);
    assert!(listed.contains("group\n"), "{listed}");
    listed.lines().map(String::from).collect()
}

#[test]
fn the_man_page_has_every_command_with_its_examples() {
    let Some(workshop) = Workshop::after(&["man"], r#""$ANALYZE" man >analyze.1"#) else { return };
    let page = workshop.run("LC_ALL=C MANWIDTH=120 man --warnings -l analyze.1 2>warnings; ! grep . warnings >&2");
    for words in ["--source-map", "EXIT STATUS", "DEBUGINFOD_URLS", "RUSTC_WRAPPER=analyze-rustc"] {
        assert!(page.contains(words), "{words}: {page}");
    }
    // After `gdb` or `lldb`, --help is the debugger's.
    for command in commands(&workshop) {
        assert!(page.contains(&format!("\n   analyze {command}")), "{command}: {page}");
        if !command.ends_with("db") {
            let help = workshop.run(&format!(r#""$ANALYZE" {command} --help"#));
            let examples = help.split_once("Examples:\n").unwrap().1;
            assert!(examples.lines().all(|line| line.contains(&command) && page.contains(line.trim())), "{help}");
        }
    }
}

#[test]
fn shells_take_the_completions() {
    let Some(workshop) = Workshop::after(&["zsh"], "") else { return };
    let complete = |words: &str| {
        workshop.run(&format!(
            r#"source <("$ANALYZE" completions bash); COMP_WORDS=(analyze {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _analyze analyze "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}" || true; echo "${{COMPREPLY[*]}}""#
        ))
    };
    assert_eq!(["gr", "--sou", "replay --g"].map(complete), ["group\n", "--source-map\n", "--gdb\n"]);
    let zsh =
        r#"zsh -fc 'autoload compinit; compinit -uD; source <("$ANALYZE" completions zsh); echo $_comps[analyze]'"#;
    assert_eq!(workshop.run(zsh), "_analyze\n");
}
