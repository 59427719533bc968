//! Paths as a process under another root saw them.

use std::path::{Component, Path, PathBuf};

/// Linux's own limit.
const MOST_LINKS: usize = 40;

/// Follows `path` inside `root`. An absolute link starts again at `root`, and `..` cannot leave it.
pub(super) fn resolve(root: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    follow(root, path, &mut inside, &mut { MOST_LINKS });
    root.join(inside)
}

fn follow(root: &Path, path: &Path, inside: &mut PathBuf, links_left: &mut usize) {
    for component in path.components() {
        match component {
            Component::RootDir | Component::Prefix(_) => inside.clear(),
            Component::CurDir => {}
            Component::ParentDir => _ = inside.pop(),
            Component::Normal(name) => match root.join(&inside).join(name).read_link() {
                Ok(target) if *links_left > 0 => {
                    *links_left -= 1;
                    follow(root, &target, inside, links_left);
                }
                _ => inside.push(name),
            },
        }
    }
}
