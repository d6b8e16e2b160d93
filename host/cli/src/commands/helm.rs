//! `sartor helm`: the post-renderer plugin for Helm 4.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use super::render::Render;
use crate::report::{Report, Status, print_results};

/// Sets up and runs the post-renderer plugin for Helm 4
#[derive(Subcommand)]
#[command(after_help = "Examples:
  sartor helm install-plugin
  helm template shop ./chart --post-renderer sartor --post-renderer-args --policy=policies/

Helm 3 needs no plugin:
  helm template shop ./chart --post-renderer sartor --post-renderer-args render --post-renderer-args --policy=policies/")]
pub enum Helm {
    /// Installs the plugin `sartor`, which runs this binary
    InstallPlugin {
        /// Helm's folder of plugins; by default, `helm env` is asked
        #[arg(long, env = "HELM_PLUGINS", value_name = "DIR")]
        plugins: Option<PathBuf>,
    },
    /// Runs `render` with these arguments, and logs its messages, which Helm discards
    #[command(disable_help_flag = true)]
    PostRender {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

#[derive(Parser)]
struct PostRender {
    #[command(flatten)]
    render: Render,
}

const PLUGIN: &str = concat!(
    "apiVersion: v1
type: postrenderer/v1
name: sartor
version: ",
    env!("CARGO_PKG_VERSION"),
    "
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/sartor
      args: [helm, post-render]
"
);

impl Helm {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        match self {
            Self::InstallPlugin { plugins } => install(plugins.map_or_else(ask_helm, Ok)?.join("sartor")),
            Self::PostRender { arguments } => {
                // Helm 3's arguments start with `render`, and may stay as they are.
                let own = arguments
                    .iter()
                    .skip(usize::from(arguments.first().is_some_and(|first| first == "render")));
                let parsed =
                    PostRender::try_parse_from([&OsString::from("sartor render")].into_iter().chain(own));
                let parsed = parsed.map_err(|error| {
                    anyhow::anyhow!("--post-renderer-args: {}", first_paragraph(&error.to_string()))
                });
                let status = parsed
                    .and_then(|command| command.render.run(report))
                    .unwrap_or_else(|error| report.fail(error));
                // A log that cannot be written must not stop a release, and there is nowhere to say so.
                let _ = log(report);
                Ok(status)
            }
        }
    }
}

fn first_paragraph(message: &str) -> String {
    let paragraph = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    paragraph.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn ask_helm() -> Result<PathBuf> {
    let output = Command::new("helm")
        .args(["env", "HELM_PLUGINS"])
        .output()
        .context("cannot run helm; install it, or pass --plugins")?;
    ensure!(output.status.success(), "`helm env` failed; pass --plugins");
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

fn install(folder: PathBuf) -> Result<Status> {
    let write = || {
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("plugin.yaml"), PLUGIN)?;
        let binary = std::env::current_exe()?;
        let link =
            tempfile::Builder::new().make_in(&folder, |path| std::os::unix::fs::symlink(&binary, path))?;
        link.persist(folder.join("sartor")).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write the plugin in {}", folder.display()))?;
    let (folder, log) = (folder.display(), log_path().unwrap_or_default());
    print_results([format!(
        "Installed the plugin in {folder}\nThe messages of its last run will be in {}\n",
        log.display()
    )])?;
    Ok(Status::Success)
}

fn log_path() -> Option<PathBuf> {
    let default = || Some(dirs::state_dir().or_else(dirs::cache_dir)?.join("sartor/helm.log"));
    std::env::var_os("SARTOR_HELM_LOG").map(Into::into).or_else(default)
}

fn log(report: &Report) -> Option<()> {
    use std::os::unix::fs::OpenOptionsExt;
    let path = log_path()?;
    std::fs::create_dir_all(path.parent()?).ok()?;
    let mut file =
        std::fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path).ok()?;
    file.write_all(report.text().as_bytes()).ok()
}
