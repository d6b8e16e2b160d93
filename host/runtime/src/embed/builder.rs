//! The choices that a [`Sartor`] is loaded with.

use std::path::PathBuf;
use std::sync::Arc;

use crate::{Error, Limits, Lookup, Options, Registry, Sartor, Source, Target};

/// Says which policies to load, and for which target. [`Sartor::builder`] gives one.
///
/// ```no_run
/// let sartor = sartor::Sartor::builder().path("policies/").target("edge-1").var("mirror", "m.test").load()?;
/// # Ok::<(), sartor::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(super) paths: Vec<PathBuf>,
    pub(super) texts: Vec<Source>,
    target: Option<String>,
    labels: Vec<(String, String)>,
    vars: Vec<(String, String)>,
    pub(super) namespace: String,
    pub(super) own_namespace: Option<String>,
    pub(super) max_input: usize,
    pub(super) options: Options,
    pub(super) lookup: Option<Arc<dyn Lookup>>,
}

impl Builder {
    pub(super) fn new() -> Self {
        let (paths, texts, target, labels, vars, namespace, own_namespace, lookup) = Default::default();
        let options = Options { handles_signals: false, ..Options::default() };
        Self {
            paths,
            texts,
            target,
            labels,
            vars,
            namespace,
            own_namespace,
            max_input: 8 << 20,
            options,
            lookup,
        }
    }

    /// Adds a file or folder of policies and targets, as `-p` does.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Adds policies and targets as YAML or JSON. They cannot name a module by its path.
    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.texts.push(Source::inline("<text>", text));
        self
    }

    /// Names the target to tailor for.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self { target: Some(name.into()), ..self }
    }

    /// Gives the target a label.
    pub fn target_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.push((key.into(), value.into()));
        self
    }

    /// Gives the target a variable, as `--var` does.
    pub fn var(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.push((key.into(), value.into()));
        self
    }

    /// Sets the namespace of manifests that name none.
    pub fn namespace(self, name: impl Into<String>) -> Self {
        Self { namespace: name.into(), ..self }
    }

    /// Prepares the policies for [`Sartor::review`] too. None covers the namespace that your program runs in.
    pub fn admission(self, own_namespace: impl Into<String>) -> Self {
        Self { own_namespace: Some(own_namespace.into()), ..self }
    }

    /// Sets what one call of a module may use.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// Sets how many bytes an input may have. The default is 8 MiB.
    pub fn max_input(self, bytes: usize) -> Self {
        Self { max_input: bytes, ..self }
    }

    /// Sets where compiled modules are kept. By default that is in the user's cache folder.
    pub fn cache_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.cache_dir = Some(path.into());
        self
    }

    /// Lets policies in files name `oci://` modules. The crate `sartor-registry` has one.
    pub fn registry(mut self, registry: Arc<dyn Registry>) -> Self {
        self.options.registry = Some(registry);
        self
    }

    /// Answers modules' lookups of the kinds that an input does not hold.
    pub fn lookup(self, lookup: Arc<dyn Lookup>) -> Self {
        Self { lookup: Some(lookup), ..self }
    }

    /// Reads, compiles and checks the policies.
    pub fn load(self) -> Result<Sartor, Error> {
        Sartor::load(self)
    }

    pub(super) fn chosen_target(&self, loaded: &[Target]) -> Result<Option<Target>, String> {
        let is_described = !self.labels.is_empty() || !self.vars.is_empty();
        let target = Target::chosen(self.target.as_deref(), is_described, loaded)?;
        Ok(target.map(|target| target.with(&self.labels, &self.vars)))
    }
}
