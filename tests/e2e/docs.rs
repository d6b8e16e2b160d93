//! The manual's `sartor` commands run as they are written, and its links lead somewhere.

use std::path::{Path, PathBuf};

use crate::support::*;

/// These need a cluster or a registry, so here only their options are checked. Other tests run them.
const CONNECTED: [&str; 8] =
    ["controller", "ext-proc", "gateway", "module", "registration", "serve", "--trust", "test policy"];

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["", "docs", "docs/modules", "policies"].map(|folder| repository().join(folder));
    let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|file| file.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// A folder with the files that examples name: the repository's own, or those of an imagined user.
fn folder_for(command: &str) -> Scratch {
    let scratch = Scratch::with(&[("nodes.yaml", "{apiVersion: v1, kind: Node, metadata: {name: a}}")]);
    let own: &[_] = match command.contains("policies/ ") {
        true => &[("policies", "policies/edge-sites"), ("old-policies", "policies/registry-mirror")],
        false => &[("policies", "policies"), ("examples", "examples")],
    };
    for (name, source) in own.iter().chain(&[
        ("app.yaml", "examples/first/app.yaml"),
        ("manifests/app.yaml", "examples/first/app.yaml"),
        ("rendered/app.yaml", "policies/edge-sites/tests/edge-1/expected.yaml"),
        ("pools-policy.yaml", "policies/node-pools/policy.yaml"),
        ("pools.yaml", "policies/node-pools/tests/member/context.yaml"),
        ("hub-address.yaml", "policies/hub-address/policy.yaml"),
        (
            "etc/systemd/system/yurthub.service.d/10-yurthub.conf",
            "policies/hub-address/tests/systemd-unit/input.conf",
        ),
    ]) {
        std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        Run::of(scratch.command("cp").arg("-r").arg(repository().join(source)).arg(name), "").clean();
    }
    scratch
}

fn run(line: &str) -> Run {
    let command =
        line.split(" #").next().unwrap().split(" | kubectl").next().unwrap().replace(" /etc/", " etc/");
    let is_connected = CONNECTED.iter().any(|word| command.contains(&format!(" {word}")));
    let (scratch, help) = (folder_for(&command), if is_connected { "--help" } else { "" });
    let mut shell = scratch.command("bash");
    shell.args(["-c", &format!("sartor() {{ \"$0\" \"$@\"; }}; {command} {help}"), SARTOR]);
    let run = Run::of(shell.env("HELM_PLUGINS", "plugins"), "");
    let may_object = ["sartor diff", "sartor check"].iter().any(|start| command.starts_with(start));
    assert!(run.code == 0 || (run.code == 1 && may_object), "{line}\n{}", run.stderr);
    run
}

#[test]
fn each_command_runs_and_prints_what_is_shown() {
    let mut count = 0;
    for (_, page) in pages() {
        let page = page.replace("\\\n", "").replace(" |\n  ", " | ");
        let typed = blocks(&page, "sh").into_iter().flat_map(str::lines);
        count += typed.filter(|line| line.starts_with("sartor ")).map(run).count();
        for shown in blocks(&page, "console").iter().flat_map(|block| block.split("$ sartor ").skip(1)) {
            let (arguments, output) = shown.split_once('\n').unwrap();
            let printed = run(&format!("sartor {arguments}")).stdout;
            assert!(output.is_empty() || printed == output, "{printed}");
        }
    }
    assert!(count >= 25, "{count}");
}

#[test]
fn the_readme_shows_its_example_as_it_is() {
    let read = |name: &str| std::fs::read_to_string(repository().join(name)).unwrap();
    let readme = read("README.md");
    assert_eq!(blocks(&readme, "yaml"), [read("examples/first/site.yaml")]);
    let diff = run(readme.lines().find(|line| line.starts_with("sartor diff")).unwrap()).stdout;
    assert!(diff.contains(blocks(&readme, "diff")[0]), "{diff}");
}

#[test]
fn each_link_leads_to_a_file_and_its_heading() {
    let anchors = |page: &Path| -> Vec<String> {
        let text = std::fs::read_to_string(page).unwrap().to_lowercase();
        let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -".contains(c);
        headings.map(|(_, heading)| heading.replace(is_dropped, "").replace(' ', "-")).collect()
    };
    for (page, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains(':'))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there =
                target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.into()));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}
