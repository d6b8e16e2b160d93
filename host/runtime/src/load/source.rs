//! Policy text, and where it came from.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use arcstr::{ArcStr, Substr};
use sartor_manifest::text::{self, Document};
use sartor_manifest::{Invalid, Json};

use crate::{LoadError, Place, Problem};

/// Just under 1 GiB, so that a growing buffer need not double once more.
const MAX_FILE_BYTES: u64 = (1 << 30) - 1;

/// How many policies and targets load together.
pub(crate) const MAX_ENTRIES: usize = 20_000;

/// A stream of policy documents.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// What errors call it.
    pub name: String,
    /// YAML or JSON.
    pub text: String,
    /// The folder that paths of modules start from. Without one, no policy may name a file.
    pub directory: Option<PathBuf>,
}

impl Source {
    /// Text that is in no file.
    pub fn inline(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), directory: None }
    }

    /// Reads files, and the YAML and JSON files in folders, except under folders named `tests`.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, LoadError> {
        let files = Self::policy_files(paths).into_iter();
        let mut seen = std::collections::HashSet::new();
        let once = files
            .filter(|file| file.iter().all(|file| seen.insert(file.canonicalize().unwrap_or(file.clone()))));
        LoadError::gather(once.map(|file| {
            let file = file?;
            let name = file.display().to_string();
            let (text, _) = File::open(&file)
                .and_then(read_bounded)
                .and_then(read_text)
                .map_err(|error| Problem::new(&name, 0, error))?;
            Ok(Self { name, text, directory: file.parent().map(Into::into) })
        }))
    }

    /// The files that [`Source::read`] reads.
    pub fn policy_files(paths: &[impl AsRef<Path>]) -> Vec<Result<PathBuf, Problem>> {
        paths.iter().flat_map(|path| Self::files_in(path.as_ref(), &["tests"])).collect()
    }

    /// `path` if it is no folder; otherwise the YAML and JSON files below it, by name. Hidden entries are left
    /// out, which also spares the second copy that a mounted ConfigMap has of each file.
    pub fn files_in(path: &Path, skipped_folders: &[&str]) -> Vec<Result<PathBuf, Problem>> {
        let is_visited = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !(name.starts_with('.') || entry.file_type().is_dir() && skipped_folders.contains(&&*name))
        };
        let is_manifest = |entry: &walkdir::DirEntry| {
            let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
            !entry.file_type().is_dir()
                && (entry.depth() == 0 || ["yaml", "yml", "json"].iter().any(|known| extension == *known))
        };
        if !path.is_dir() {
            return vec![Ok(path.into())];
        }
        let entries = walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_visited);
        let found = entries.filter_map(|entry| match entry {
            Ok(entry) => is_manifest(&entry).then(|| Ok(entry.into_path())),
            // An editor's lock file is a hidden link to nowhere.
            Err(error) if error.path()?.file_name()?.to_string_lossy().starts_with('.') => None,
            Err(error) => Some(Err(Problem::new(path.display().to_string(), 0, error))),
        });
        found.collect()
    }
}

/// Reads a file or pipe that holds less than 1 GiB.
pub fn read_bounded(mut file: File) -> io::Result<Vec<u8>> {
    let (mut bytes, expected) = (Vec::new(), file.metadata()?.len());
    if expected <= MAX_FILE_BYTES {
        bytes.try_reserve_exact(expected as usize + 1)?;
        let length = file.by_ref().take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        if (length as u64) < MAX_FILE_BYTES || file.read(&mut [0])? == 0 {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("it is over the limit of 1 GiB"))
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and names the encoding. The text keeps the mark.
pub fn read_text(bytes: Vec<u8>) -> io::Result<(String, &'static encoding_rs::Encoding)> {
    let encoding =
        encoding_rs::Encoding::for_bom(&bytes).map_or(encoding_rs::UTF_8, |(encoding, _)| encoding);
    let text = if encoding == encoding_rs::UTF_8 {
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            format!("line {} is not valid UTF-8", valid.split(|byte| *byte == b'\n').count())
        })
    } else {
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
        text.map(Into::into).ok_or_else(|| format!("it is not valid {}", encoding.name()))
    };
    Ok((text.map_err(|why| io::Error::other(format!("{why}; save the file as UTF-8")))?, encoding))
}

/// One document, or one item of a List.
#[derive(Clone)]
pub(crate) struct Entry {
    pub value: Json,
    /// The value with numbers and booleans as they were typed.
    pub spelled: Json,
    pub directory: Option<PathBuf>,
    file: ArcStr,
    text: Substr,
    first_line: usize,
    /// Where the entry is in its document.
    root: String,
}

impl Entry {
    /// It stops soon after [`MAX_ENTRIES`].
    pub fn all_of(source: &Source, warnings: &mut Vec<Problem>) -> Vec<Result<Self, Problem>> {
        let (file, whole) = (ArcStr::from(&source.name), ArcStr::from(&source.text));
        let problem = |note: &text::Note| Problem::new(&source.name, note.line, &note.message);
        let mut entries = Vec::new();
        for piece in text::split(&whole) {
            if entries.len() > MAX_ENTRIES {
                break;
            }
            let document = match piece.parse() {
                Ok(document) => document,
                Err(note) => {
                    entries.push(Err(problem(&note)));
                    continue;
                }
            };
            warnings.extend(document.warnings().iter().map(problem));
            let (value, spelled) = (document.value(), document.spelled());
            let is_list = value["kind"].str_or_empty().ends_with("List") && value["items"].is_array();
            let roots = if is_list {
                sartor_manifest::pointer::expand(value, "/items/*")
            } else {
                vec![String::new()]
            };
            entries.extend(roots.into_iter().filter(|root| !value.at(root).is_null()).map(|root| {
                Ok(Self {
                    value: value.at(&root).clone(),
                    spelled: spelled.at(&root).clone(),
                    directory: source.directory.clone(),
                    file: file.clone(),
                    text: whole.substr_from(piece.text),
                    first_line: piece.line,
                    root,
                })
            }));
        }
        entries
    }

    pub fn name(&self) -> &str {
        self.spelled["metadata"]["name"].str_or_empty()
    }

    /// Where the field at `path` is. The text is read again, which only messages need.
    pub fn place(&self, path: &str) -> Place {
        let line = Document::parse_yaml(&self.text)
            .map_or(1, |document| document.line_of(&format!("{}{path}", self.root)));
        Place { file: self.file.to_string(), line: self.first_line + line - 1 }
    }

    pub fn problem(&self, invalid: Invalid) -> Problem {
        let what = [self.value["kind"].str_or_empty(), self.name()].join(" ");
        let message =
            if what.trim().is_empty() { invalid.to_string() } else { format!("{}: {invalid}", what.trim()) };
        Problem { place: self.place(&invalid.path), message }
    }
}
