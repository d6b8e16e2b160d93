//! A large List is read item by item, with the result that a small one gives.

use crate::support::*;

const PADDING: &str = "PADDING";

/// Asserts that the run does not depend on the List's size, and gives its output.
#[track_caller]
fn at_both_sizes(arguments: &str, list: &str) -> Run {
    let large = "x".repeat(300_000);
    let [small, large] = [PADDING, &large].map(|padding| {
        let files = [("p.yaml", &*mirror()), ("pod.yaml", POD), ("list", &list.replace(PADDING, padding))];
        let run = Scratch::with(&files).sartor(&format!("{arguments} -p p.yaml list"), "");
        Run { stdout: run.stdout.replace(padding, PADDING), ..run }
    });
    assert_eq!((small.code, &small.stdout, &small.stderr), (large.code, &large.stdout, &large.stderr));
    large
}

fn yaml_list(kind: &str, items: &[&str]) -> String {
    format!("apiVersion: v1\nitems:\n{}kind: {kind}\nmetadata: {{note: {PADDING}}}\n", items.concat())
}

const ITEM: &str = "- spec:\n    containers:\n    - image: a # stays\n";

#[test]
fn every_command_and_conversion_agrees() {
    let yaml = yaml_list("PodList", &[ITEM, "# between\n", "- {kind: Service}\n", ITEM]);
    let json = format!("{:#}\n", values(&at_both_sizes("render -o json", &yaml).clean())[0])
        .replace("m.test/library/", "");
    for list in [&yaml, &json] {
        assert_eq!(at_both_sizes("render", list).clean().matches("m.test/library/a").count(), 2);
        for arguments in
            ["render -o yaml", "render -o json", "render pod.yaml", "explain", "check", "diff -o json"]
        {
            let run = at_both_sizes(arguments, list);
            assert!(run.stdout.contains("m.test/library/a"), "{arguments}: {}{}", run.stdout, run.stderr);
        }
        let sartor =
            sartor::Sartor::builder().text(mirror()).cache_dir(cache_home().join("sartor")).load().unwrap();
        let large = list.replace(PADDING, &"x".repeat(300_000));
        assert!(sartor.render(large.as_bytes()).unwrap().text == render(&mirror(), "", &large).clean());
    }
}

#[test]
fn items_that_cannot_be_read_apart_are_read_together() {
    let shared = yaml_list("PodList", &[&ITEM.replace("spec:", "spec: &spec"), ITEM, "- spec: *spec\n"]);
    assert_eq!(at_both_sizes("render", &shared).clean().matches("m.test/library/a").count(), 3);
    let sartor =
        sartor::Sartor::builder().text(mirror()).cache_dir(cache_home().join("sartor")).load().unwrap();
    let rendered = sartor.render(shared.replace(PADDING, &"x".repeat(300_000)).as_bytes()).unwrap();
    assert_eq!(rendered.text.matches("m.test/library/a").count(), 3);

    at_both_sizes("render", &yaml_list("PodList", &[ITEM, "- a: [\n", ITEM])).fails(&["invalid YAML"]);
    at_both_sizes("render", &yaml_list("List", &["- kind: A\n", "- text\n"]))
        .fails(&["list:4: this is a string"]);
    let other = yaml_list("AllowList", &[ITEM, "- text\n"]);
    assert_eq!(at_both_sizes("render", &other).passed(), other);
    let repeated = yaml_list("PodList", &[ITEM]) + "items: []\n";
    assert_eq!(at_both_sizes("render", &repeated).says(&["duplicate key"]).stdout, repeated);
}
