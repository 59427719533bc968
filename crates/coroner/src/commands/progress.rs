//! A count of files on the terminal's last line.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It draws nothing where stderr is not a terminal.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub fn new(files: usize) -> Progress {
        let style = ProgressStyle::with_template("analyze: {pos}/{len} files {bar:30}").expect("the template is valid");
        Progress(ProgressBar::new(files as u64).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    pub fn say(&self, text: &str) {
        self.0.suspend(|| super::say(text));
    }
}
