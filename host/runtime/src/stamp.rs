//! Notices changed files by polling, which also sees a mounted ConfigMap's link being swapped.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

/// How often files are looked at.
pub const POLL_TIME: Duration = Duration::from_millis(200);

/// Each file with its inode, size and time of change, if it exists.
#[derive(Clone, Default, PartialEq)]
pub struct Stamp(Vec<(PathBuf, Option<[i64; 4]>)>);

impl Stamp {
    /// That of these files, now.
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |path: PathBuf| {
            let found = path
                .metadata()
                .ok()
                .map(|file| [file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()]);
            (path, found)
        };
        Self(paths.into_iter().map(stamp).collect())
    }

    /// This stamp and another, as one.
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

/// Tells when files are to be read again.
pub struct Watch {
    /// As the files were when they were last read.
    pub read: Stamp,
    previous: Stamp,
}

impl Watch {
    /// For files that were like this when they were read.
    pub fn new(read: Stamp) -> Self {
        Self { previous: read.clone(), read }
    }

    /// Whether the files have changed and then stayed so for one poll, so that none is read half-written.
    pub fn is_due(&mut self, now: Stamp) -> bool {
        let is_due = now != self.read && now == self.previous;
        self.previous = now;
        is_due
    }
}
