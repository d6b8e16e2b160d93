//! Policies behind one handle, for other people's programs.

mod builder;

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use crate::{
    Error, Files, LoadError, POLL_TIME, Policies, PolicySet, Problem, Rendered, Request, Review, Runtime,
    Scope, Source, Stage,
};
pub use builder::Builder;

/// Loaded policies. Clones share them, any number of threads may call at once, and each call sees one version.
///
/// It installs no signal handler. A call needs 1 MiB of stack.
#[derive(Clone)]
pub struct Sartor(Arc<Shared>);

struct Shared {
    choices: Builder,
    runtime: Runtime,
    sets: ArcSwap<Sets>,
    /// Held while loading.
    sources: Mutex<Sources>,
}

struct Sources {
    files: Files,
    texts: Vec<Source>,
}

struct Sets {
    files: PolicySet,
    admission: Option<PolicySet>,
}

impl Sartor {
    /// The way to load one.
    pub fn builder() -> Builder {
        Builder::new()
    }

    fn load(choices: Builder) -> Result<Self, Error> {
        if choices.paths.is_empty() && choices.texts.is_empty() {
            return Err(LoadError::from(Problem::new(
                "sartor",
                0,
                "there are no policies; give a path or a text",
            ))
            .into());
        }
        let runtime = Runtime::new(choices.options.clone())?;
        let mut files = Files::new(choices.paths.clone());
        let sets = ArcSwap::from_pointee(Sets::load(&choices, &runtime, &mut files, &choices.texts)?);
        let sources = Sources { files, texts: choices.texts.clone() }.into();
        Ok(Self(Arc::new(Shared { choices, runtime, sets, sources })))
    }

    /// Applies the policies to a stream of YAML or JSON manifests, as `sartor render` does.
    ///
    /// ```
    /// # let sartor = sartor::Sartor::builder().text("# no policies").load()?;
    /// let error = sartor.render(b"hello").unwrap_err();
    /// assert!(matches!(error, sartor::Error::Input(_)));
    /// assert_eq!(error.http_status(), 400);
    /// # Ok::<(), sartor::Error>(())
    /// ```
    pub fn render(&self, manifests: &[u8]) -> Result<Rendered, Error> {
        let (sets, choices) = (self.sets_for(manifests)?, &self.0.choices);
        let request =
            Request { namespace: &choices.namespace, lookup: choices.lookup.as_ref(), ..Request::default() };
        sets.files.render(manifests, &request, |object, request| sets.files.evaluate(object, request))
    }

    /// Answers an AdmissionReview v1, as `sartor serve` does at `/mutate`. A denial is an answer, and no error.
    ///
    /// ```
    /// let policy = "{apiVersion: sartor.dev/v1alpha1, kind: Policy, metadata: {name: fast},
    ///     spec: {module: tolerations, settings: {notReadySeconds: 40}}}";
    /// let sartor = sartor::Sartor::builder().text(policy).admission("sartor-system").load()?;
    /// let answer = sartor.review(br#"{"apiVersion": "admission.k8s.io/v1", "request": {"uid": "1",
    ///     "operation": "CREATE", "object": {"apiVersion": "v1", "kind": "Pod", "spec": {}}}}"#)?;
    /// assert!(answer.contains(r#""patchType":"JSONPatch""#));
    /// # Ok::<(), sartor::Error>(())
    /// ```
    pub fn review(&self, review: &[u8]) -> Result<String, Error> {
        let sets = self.sets_for(review)?;
        let (set, review) = (
            sets.admission.as_ref().ok_or(Error::NoAdmission)?,
            Review::parse(review).map_err(Error::Input)?,
        );
        let request = Request { lookup: self.0.choices.lookup.as_ref(), ..review.request() };
        Ok(review.answer(review.object.as_ref().map(|object| set.evaluate(object, &request)), true))
    }

    /// How many bytes an input may have, so that a proxy need read no more.
    pub fn max_input(&self) -> usize {
        self.0.choices.max_input
    }

    fn sets_for(&self, input: &[u8]) -> Result<arc_swap::Guard<Arc<Sets>>, Error> {
        if input.len() > self.max_input() {
            return Err(Error::TooLarge { limit: self.max_input() });
        }
        self.resume()?;
        Ok(self.0.sets.load())
    }

    /// Puts `policies` in place of those that were given as text. After an error the old ones stay.
    pub fn swap(&self, policies: &str) -> Result<(), Error> {
        let (mut sources, texts) = (self.0.sources.lock(), vec![Source::inline("<text>", policies)]);
        self.serve(&mut sources.files, &texts)?;
        sources.texts = texts;
        Ok(())
    }

    /// Reads the files again. After an error the old policies stay.
    pub fn reload(&self) -> Result<(), Error> {
        let Sources { files, texts } = &mut *self.0.sources.lock();
        self.serve(files, texts)
    }

    /// Reloads if the files have changed, and have been still since the last call. Says whether it did.
    pub fn refresh(&self) -> Result<bool, Error> {
        let is_due = self.0.sources.lock().files.is_due();
        if is_due { self.reload().map(|()| true) } else { Ok(false) }
    }

    /// Starts a thread that refreshes five times a second, until the last clone is dropped.
    ///
    /// ```no_run
    /// let sartor = sartor::Sartor::builder().path("policies/").load()?;
    /// sartor.watch(|error| eprintln!("kept the last good policies: {error}"))?;
    /// # Ok::<(), sartor::Error>(())
    /// ```
    pub fn watch(&self, report: impl Fn(Error) + Send + 'static) -> Result<(), Error> {
        let shared = Arc::downgrade(&self.0);
        std::thread::Builder::new().name("sartor-reload".into()).spawn(move || {
            while let Some(refreshed) = shared.upgrade().map(|shared| Self(shared).refresh()) {
                refreshed.map_err(&report).ok();
                std::thread::sleep(POLL_TIME);
            }
        })?;
        Ok(())
    }

    /// Starts in the child of a fork the thread that any call would start.
    #[doc(hidden)]
    pub fn resume(&self) -> Result<(), Error> {
        Ok(self.0.runtime.survive_fork()?)
    }

    fn serve(&self, files: &mut Files, texts: &[Source]) -> Result<(), Error> {
        self.resume()?;
        self.0.sets.store(Sets::load(&self.0.choices, &self.0.runtime, files, texts)?.into());
        Ok(())
    }
}

impl Sets {
    /// On threads that end with it. Those of rayon's global pool would be missing after a fork.
    fn load(
        choices: &Builder,
        runtime: &Runtime,
        files: &mut Files,
        texts: &[Source],
    ) -> Result<Self, Error> {
        let load = |pool: &rayon::ThreadPool| {
            pool.install(|| Self::of(choices, &files.load_when_still(runtime, texts)?))
        };
        Ok(rayon::ThreadPoolBuilder::new()
            .build_scoped(|thread| thread.run(), load)
            .map_err(std::io::Error::other)??)
    }

    fn of(choices: &Builder, policies: &Policies) -> Result<Self, LoadError> {
        let target =
            choices.chosen_target(policies.targets()).map_err(|why| Problem::new("the target", 0, why))?;
        let mut files = Scope::files();
        if !choices.namespace.is_empty() {
            files.default_namespace.clone_from(&choices.namespace);
        }
        let admission = choices.own_namespace.clone().map(|own| Scope::cluster(&Stage::ADMISSION, own));
        Ok(Self {
            files: policies.prepare(target.as_ref(), &files)?,
            admission: admission.map(|scope| policies.prepare(target.as_ref(), &scope)).transpose()?,
        })
    }
}
