//! One man page for `analyze`, its subcommands and `analyze-rustc`.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

type Section = fn(&Man, &mut dyn Write) -> io::Result<()>;

pub(super) fn write(mut command: Command, out: &mut dyn Write) -> io::Result<()> {
    command.build();
    let page = Man::new(command.clone());
    let start: [Section; 4] =
        [Man::render_title, Man::render_name_section, Man::render_synopsis_section, Man::render_options_section];
    start.iter().try_for_each(|section| section(&page, out))?;
    for (heading, lines) in after_help(&command).split("\n\n").filter_map(|part| part.split_once(":\n")) {
        Roff::new().control("SH", [&*heading.to_uppercase()]).to_writer(out)?;
        verbatim(lines, out)?;
    }
    writeln!(out, ".SH COMMANDS")?;
    subcommands(&command, out)?;
    #[cfg(unix)]
    {
        writeln!(out, ".SS analyze-rustc")?;
        verbatim(super::wrapper::USAGE, out)?;
    }
    Ok(())
}

fn subcommands(parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if command.has_subcommands() {
            subcommands(command, out)?;
            continue;
        }
        Roff::new().control("SS", command.get_bin_name()).to_writer(out)?;
        let page = Man::new(command.clone());
        let sections: [Section; 3] =
            [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section];
        for section in sections {
            let mut text = Vec::new();
            section(&page, &mut text)?;
            // They are paragraphs here, not sections of a page of their own.
            for line in String::from_utf8_lossy(&text).lines() {
                writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
            }
        }
        verbatim(&after_help(command), out)?;
    }
    Ok(())
}

fn after_help(command: &Command) -> String {
    command.get_after_help().map(ToString::to_string).unwrap_or_default()
}

fn verbatim(text: &str, out: &mut dyn Write) -> io::Result<()> {
    Roff::new().control("PP", []).control("nf", []).text([roman(text)]).control("fi", []).to_writer(out)
}
