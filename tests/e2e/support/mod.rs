//! Scratch folders, the binary, and the outside programs that some tests need.

pub mod control_plane;
pub mod curl;
pub mod scripted;
pub mod server;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

pub const SARTOR: &str = env!("CARGO_BIN_EXE_sartor");

pub const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n    - name: web\n      image: nginx\n";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// One compile cache for all tests, away from the user's.
pub fn cache_home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

/// Fills the cache once, so that parallel tests do not each compile the same modules.
static WARM: LazyLock<()> = LazyLock::new(|| {
    let options =
        sartor::engine::Options { cache_dir: Some(cache_home().join("sartor")), ..Default::default() };
    let runtime = sartor::engine::Runtime::new(options).unwrap();
    sartor::engine::BUNDLED.iter().for_each(|module| drop(runtime.bundled(module).unwrap()));
});

pub static UNRULY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let target = format!("--target-dir={}", env!("SARTOR_GUEST_TARGET_DIR"));
    sartor_build::build(&repository(), ["--package=sartor-unruly", "--quiet", &target])
        .unwrap()
        .remove(0)
        .bytes
});

pub fn policy(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: sartor.dev/v1alpha1\nkind: Policy\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

pub fn overrides(settings: &str) -> String {
    policy("edit", &format!("module: overrides, settings: {{{settings}}}"))
}

pub fn mirror() -> String {
    overrides("mirrors: {docker.io: m.test}")
}

pub fn target(name: &str, labels: &str, vars: &str) -> String {
    format!(
        "---\napiVersion: sartor.dev/v1alpha1\nkind: Target\nmetadata: {{name: {name}, labels: {{{labels}}}}}\nspec: {{vars: {{{vars}}}}}\n"
    )
}

pub fn cases(name: &str) -> Vec<Value> {
    values(&std::fs::read_to_string(repository().join("tests/cases").join(name)).unwrap())
}

pub fn values(stream: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(stream).into_iter().map(Result::unwrap).collect()
}

/// A program that `make test` installs. Without it the test is left out, which CI does not allow.
pub fn tool(name: &str) -> Option<PathBuf> {
    required(repository().join("target/tools/bin").join(name))
}

pub fn required(path: PathBuf) -> Option<PathBuf> {
    if path.exists() {
        return Some(path);
    }
    assert!(std::env::var_os("CI").is_none(), "{} is missing; run `make test`", path.display());
    left_out(&format!("{} is missing", path.display()))
}

/// Says so past the harness, which hides what passing tests print.
pub fn left_out<T>(why: &str) -> Option<T> {
    let line = format!("LEFT OUT {}: {why}\n", std::thread::current().name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    None
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // The program may stop before it reads.
            scope.spawn(move || drop(pipe.write_all(stdin.as_bytes())));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// The output of a run that succeeded.
    #[track_caller]
    pub fn passed(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The output of a run that succeeded with nothing to say.
    #[track_caller]
    pub fn clean(self) -> String {
        assert_eq!(self.stderr, "");
        self.passed()
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        parts.iter().for_each(|part| assert!(self.stderr.contains(part), "no {part:?} in:\n{}", self.stderr));
        self
    }

    /// Asserts exit 2, no output, and one message that has all of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Self {
        assert_eq!((self.code, &*self.stdout, self.stderr.lines().count()), (2, "", 1), "{}", self.stderr);
        self.says(parts)
    }
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    /// One whose cache starts with no downloads, and shares only compiled modules.
    pub fn with_own_downloads() -> Self {
        LazyLock::force(&WARM);
        let scratch = Self::with(&[("cache/sartor/.keep", "")]);
        std::os::unix::fs::symlink(
            cache_home().join("sartor/compiled"),
            scratch.path("cache/sartor/compiled"),
        )
        .unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        LazyLock::force(&WARM);
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("HOME", self.0.path()).env(
            "XDG_CACHE_HOME",
            Some(self.path("cache")).filter(|own| own.exists()).unwrap_or_else(cache_home),
        );
        command.env_remove("DOCKER_CONFIG").env_remove("KUBECONFIG").env_remove("KUBERNETES_SERVICE_HOST");
        command
    }

    /// Runs sartor with arguments that have no spaces in them.
    pub fn sartor(&self, arguments: &str, stdin: &str) -> Run {
        Run::of(self.command(SARTOR).args(arguments.split_whitespace()), stdin)
    }
}

pub fn render(policies: &str, arguments: &str, input: &str) -> Run {
    Scratch::with(&[("p.yaml", policies)]).sartor(&format!("render -p p.yaml {arguments}"), input)
}

/// The objects that kubectl reads in `stream`, with no server involved.
pub fn kubectl_reads(kubectl: &Path, stream: &str) -> Vec<Value> {
    let arguments = ["patch", "--local", "-f", "-", "--type=json", "-p", "[]", "-o", "json"];
    let scratch = Scratch::with(&[]);
    values(&Run::of(scratch.command(kubectl).args(arguments), stream).passed())
}
