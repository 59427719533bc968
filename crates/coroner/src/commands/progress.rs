//! Long work, on the terminal's last lines. Nothing is drawn where stderr is not a terminal.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Downloads run beside each other, and beside a count of files.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

fn shown(bar: ProgressBar, template: &str) -> ProgressBar {
    BARS.add(bar.with_style(style(template)).with_finish(ProgressFinish::AndClear))
}

/// A count of files.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub fn new(files: usize) -> Progress {
        Progress(shown(ProgressBar::new(files as u64), "analyze: {pos}/{len} files {bar:30}"))
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    pub fn say(&self, text: &str) {
        self.0.suspend(|| super::say(text));
    }
}

/// A [`symbols::WatchDownload`].
pub(super) fn download(what: &str) -> Box<dyn Fn(u64, Option<u64>)> {
    let bar = shown(ProgressBar::no_length(), "analyze: downloading {msg} {bytes}");
    bar.set_message(report::printable(what).into_owned());
    Box::new(move |done, total| {
        if let Some(total) = total.filter(|_| bar.length().is_none()) {
            bar.set_style(style("analyze: downloading {msg} {bytes}/{total_bytes} {wide_bar}"));
            bar.set_length(total);
        }
        bar.set_position(done);
    })
}
