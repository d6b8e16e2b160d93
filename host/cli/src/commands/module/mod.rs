//! `sartor module`.

mod lock;
mod new;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, Subcommand};
use sartor::engine::{BUNDLED, Json};
use sartor::manifest::decode::suggestion;
use sartor::manifest::text::to_yaml;
use sartor_registry::RegistryArgs;

use crate::files::write::write_one;
use crate::present::OutputArg;
use crate::report::{Status, print_results, printable};
use crate::session::runtime;

/// Writes, builds and ships modules
#[derive(Args)]
#[command(after_help = "Examples:
  sartor module new pull-policy && cd pull-policy
  sartor module build && sartor test policy
  sartor module push pull-policy.wasm oci://registry.example.com/policies/pull-policy:1.0.0
  sartor module lock -p policies/")]
pub struct Module {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Makes a Rust project with a policy and an example case
    New { directory: PathBuf },
    /// Builds a project's component
    Build {
        #[arg(default_value = ".")]
        directory: PathBuf,
        /// By default NAME.wasm in the project
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Shows what a module says of itself
    Inspect {
        /// A bundled name, a file, or oci://REF
        module: String,
        #[command(flatten)]
        output: OutputArg,
        #[command(flatten)]
        registry: RegistryArgs,
    },
    /// Writes out a bundled module
    Export {
        name: String,
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Publishes a component, and prints its manifest's digest
    Push {
        file: PathBuf,
        #[arg(value_name = "oci://REF")]
        reference: String,
        #[command(flatten)]
        registry: RegistryArgs,
    },
    /// Fetches a module into the cache, and prints its manifest's digest
    Pull {
        #[arg(value_name = "oci://REF")]
        reference: String,
        /// Writes the component here too
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        registry: RegistryArgs,
    },
    /// Pins each OCI module that policies name, in sartor.lock beside them
    Lock {
        /// A file or folder of policies; may be repeated
        #[arg(short = 'p', long = "policy", value_name = "PATH", required = true)]
        policies: Vec<PathBuf>,
        /// Moves existing pins to what their tags and ranges name now
        #[arg(long)]
        update: bool,
        #[command(flatten)]
        registry: RegistryArgs,
    },
}

impl Module {
    pub fn run(self) -> Result<Status> {
        let lines = match self.action {
            Action::New { directory } => {
                new::create(&directory)?;
                vec![format!("Next, in {}: sartor module build && sartor test policy\n", directory.display())]
            }
            Action::Build { directory, output } => {
                anyhow::ensure!(
                    directory.join("Cargo.toml").exists(),
                    "{} has no Cargo.toml; start with `sartor module new`",
                    directory.display()
                );
                let built = sartor_build::build(&directory, [""; 0])?;
                let [component] = &built[..] else {
                    bail!("the project must have one library of crate-type cdylib, and has {}", built.len())
                };
                runtime(&RegistryArgs::default())?.module(&component.bytes).map_err(anyhow::Error::msg)?;
                let path = output.unwrap_or_else(|| directory.join(format!("{}.wasm", component.package)));
                write_one(&path, &component.bytes)?;
                vec![format!("{}\n", path.display())]
            }
            Action::Inspect { module, output, registry } => {
                let runtime = runtime(&registry)?;
                let loaded = if module.starts_with("oci://") {
                    runtime.module(&pull(&registry, &module)?.0)
                } else if Path::new(&module).is_file() {
                    runtime.module(&std::fs::read(&module)?)
                } else {
                    runtime.bundled(bundled(&module)?)
                };
                let loaded = loaded.map_err(|why| anyhow!("{module}: {why}"))?;
                vec![description(&loaded, output)]
            }
            Action::Export { name, output } => {
                write_one(&output, bundled(&name)?.bytes)?;
                Vec::new()
            }
            Action::Push { file, reference, registry } => {
                let bytes = std::fs::read(&file).with_context(|| file.display().to_string())?;
                let module =
                    runtime(&registry)?.module(&bytes).map_err(|why| anyhow!("{}: {why}", file.display()))?;
                vec![registry.modules().push(&reference, &bytes, &module).context("cannot push")? + "\n"]
            }
            Action::Pull { reference, output, registry } => {
                let (bytes, digest) = pull(&registry, &reference)?;
                output.map_or(Ok(()), |path| write_one(&path, &bytes))?;
                vec![digest + "\n"]
            }
            Action::Lock { policies, update, registry } => {
                lock::write(&policies, update, &registry.modules())?
            }
        };
        print_results(lines).map(|()| Status::Success)
    }
}

fn bundled(name: &str) -> Result<&'static sartor::engine::Bundled> {
    let hint = || suggestion(name, BUNDLED.iter().map(|bundled| bundled.name));
    BUNDLED
        .iter()
        .find(|bundled| bundled.name == name)
        .with_context(|| format!("`{name}` is no bundled module{}", hint()))
}

fn pull(registry: &RegistryArgs, reference: &str) -> Result<(Vec<u8>, String)> {
    registry.modules().pull(reference).context("cannot pull")
}

fn description(module: &sartor::engine::Module, output: OutputArg) -> String {
    let texts = [
        ("name", &module.name),
        ("version", &module.version),
        ("contract", &module.contract),
        ("digest", &module.digest),
    ];
    let mut fields = Json::object(texts);
    fields.set("imports", module.imports.iter().collect::<Json>());
    fields.set("foreignKinds", module.foreign_kinds.iter().collect::<Json>());
    fields.set("settings", module.settings_schema.clone());
    if output.is_json() {
        format!("{fields}\n")
    } else {
        to_yaml(&fields).lines().map(|line| printable(line) + "\n").collect()
    }
}
