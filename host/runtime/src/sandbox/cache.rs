//! Keeps compiled components on disk. They are machine code, so the folder must be the user's alone.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

/// How many files are kept. The oldest go first.
const MAX_FILES: usize = 64;

pub(super) struct Cache {
    directory: PathBuf,
    /// Stands for the engine's version, settings and processor.
    engine_key: u64,
}

impl Cache {
    pub fn open(directory: &Path, engine: &Engine) -> Option<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(directory).ok()?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        is_private(&fs::metadata(directory).ok()?)
            .then(|| Self { directory: directory.into(), engine_key: hasher.finish() })
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.directory.join(format!("{}-{:016x}.cwasm", digest.replace(':', "-"), self.engine_key))
    }

    pub fn get(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let mut file = fs::File::open(self.path(digest)).ok()?;
        if !is_private(&file.metadata().ok()?) || !is_intact(&mut file) {
            return None;
        }
        #[allow(unsafe_code, reason = "wasmtime trusts precompiled code")]
        // SAFETY: only this user can write the file, `put` wrote it, its checksum holds, and it is replaced by
        // renaming and never changed in place.
        unsafe { Component::deserialize_file(engine, self.path(digest)) }.ok()
    }

    /// Failing to store costs only time, so it is not reported.
    pub fn put(&self, component: &Component, digest: &str) -> Option<()> {
        let mut code = component.serialize().ok()?;
        code.extend(crc32fast::hash(&code).to_le_bytes());
        crate::stored::replace(&self.path(digest), &code).ok()?;

        let entries = fs::read_dir(&self.directory).ok()?.flatten();
        let mut files: Vec<_> = entries
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        files.sort();
        files.iter().rev().skip(MAX_FILES).try_for_each(|(_, path)| fs::remove_file(path).ok())
    }
}

fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn is_intact(file: &mut fs::File) -> bool {
    /// The CRC-32 of any data followed by its own CRC-32.
    const RESIDUE: u32 = 0x2144_df1c;
    let mut checksum = crc32fast::Hasher::new();
    let mut buffer = [0; 32 << 10];
    loop {
        match std::io::Read::read(file, &mut buffer) {
            Ok(0) => return checksum.finalize() == RESIDUE,
            Ok(length) => checksum.update(&buffer[..length]),
            Err(_) => return false,
        }
    }
}
