//! The commands that show what policies do: diff, explain, check, test and place.

use serde_json::json;

use crate::support::*;

fn run(command: &str, policies: &str, input: &str) -> Run {
    Scratch::with(&[("p.yaml", policies), ("in.yaml", input)])
        .sartor(&format!("{command} -p p.yaml in.yaml"), "")
}

fn labelling(name: &str, value: &str) -> String {
    policy(
        name,
        &format!("module: overrides, settings: {{labels: [{{operator: set, value: {{site: '{value}'}}}}]}}"),
    )
}

#[test]
fn a_diff_turns_the_input_into_what_render_gives() {
    let (policies, input) =
        (mirror() + &labelling("site", "a"), format!("# head\n{POD}---\nkind: Other\n---\n{POD}"));
    let scratch = Scratch::with(&[("p.yaml", &policies), ("in.yaml", &input)]);
    let rendered = scratch.sartor("render -p p.yaml in.yaml", "").clean();
    let diff = scratch.sartor("diff -p p.yaml in.yaml", "");
    assert!(
        diff.code == 1 && diff.stdout.contains("@@ Pod web\n") && !diff.stdout.contains('\u{1b}'),
        "{}",
        diff.stdout
    );
    Run::of(scratch.command("git").args(["apply", "-p0", "--unidiff-zero"]), &diff.stdout).clean();
    assert_eq!(scratch.read("in.yaml"), rendered);
    assert_eq!(scratch.sartor("diff -p p.yaml in.yaml", "").clean(), "");
}

#[test]
fn a_diff_is_coloured_unless_no_color_is_set() {
    let scratch = Scratch::with(&[("p.yaml", &mirror())]);
    let coloured = |no_color| {
        let mut command = scratch.command(SARTOR);
        command.args(["diff", "-p", "p.yaml"]).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
        Run::of(&mut command, POD).stdout.contains("\u{1b}[32m+")
    };
    assert_eq!([coloured(""), coloured("1")], [true, false]);
}

#[test]
fn a_diff_against_old_policies_shows_only_what_is_new() {
    let with = |site| mirror() + &labelling("site", "${target.vars.site}") + &target("t", "", site);
    let scratch = Scratch::with(&[("old.yaml", &with("site: a")), ("new.yaml", &with("site: b"))]);
    let diff = scratch.sartor("diff -p new.yaml --against old.yaml --target t -o json", POD);
    assert_eq!(
        values(&diff.stdout)[0]["changes"],
        json!([{"path": "/metadata/labels/site", "old": "a", "new": "b"}])
    );
    let text = scratch.sartor("diff -p new.yaml --against old.yaml --target t", POD).stdout;
    assert!(text.contains("-    site: a\n+    site: b\n") && !text.contains("-      image"), "{text}");
    assert_eq!(scratch.sartor("diff -p new.yaml --against new.yaml --all-targets", POD).clean(), "");
}

#[test]
fn a_diff_of_all_targets_groups_identical_results() {
    let targets = [("a", "x"), ("b", "y"), ("c", "x"), ("d", "now")]
        .map(|(name, site)| target(name, "", &format!("site: '{site}'")));
    let policies = labelling("site", "${target.vars.site}") + &targets.concat();
    let pod = POD.replace("spec:", "  labels: {site: now}\nspec:");
    let text = run("diff --all-targets", &policies, &pod).stdout;
    assert!(text.starts_with("OBJECT              a +1  b  d\nin.yaml:1: Pod web  A     B  -\n"), "{text}");
    assert!(
        text.contains("a +1: a, c\n")
            && text.contains("result B for b\n")
            && text.contains("+    site: \"y\"\n"),
        "{text}"
    );
    let groups = values(&run("diff --all-targets -o json", &policies, &pod).stdout);
    assert_eq!(
        groups.iter().map(|group| &group["targets"]).collect::<Vec<_>>(),
        [&json!(["a", "c"]), &json!(["b"])]
    );
}

#[test]
fn no_command_shows_a_secret_value() {
    let secret = "kind: Secret\nmetadata: {name: s}\n# was hunter0\nstringData: {a: hunter1, b: hunter2, b: hunter3}\n";
    let policies = overrides(
        "jsonpatch: [{path: /stringData/a, value: hunter4}, {operator: add, path: /data, value: {c: hunter5}}]",
    ) + &target("t", "", "");
    for input in [secret.to_owned(), format!("kind: List\nitems:\n- {}", secret.replace('\n', "\n  "))] {
        for command in ["diff", "diff --all-targets", "explain", "check"]
            .into_iter()
            .flat_map(|command| [command.into(), format!("{command} -o json")])
        {
            let run = run(&command, &policies, &input);
            assert!(
                run.stdout.contains("(hidden, new)")
                    && !(run.stdout.clone() + &run.stderr).contains("hunter"),
                "{command}: {}",
                run.stdout
            );
        }
    }
}

#[test]
fn the_credentials_of_a_kubeconfig_in_a_config_map_are_hidden() {
    let policies =
        policy("p", "module: server-address, settings: {servers: [new.test], sites: [kube-proxy]}");
    let held = |user: &str| {
        let config = format!(
            "clusters: [{{cluster: {{server: 'https://old'}}}}]\\nusers: [{{user: {{{user}: hunter2}}}}]"
        );
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: kube-proxy}}\ndata: {{kubeconfig.conf: \"{config}\"}}\n"
        )
    };
    for command in ["diff", "explain", "check"] {
        let shown = run(command, &policies, &held("token")).stdout;
        assert!(shown.contains("(hidden, new)") && !shown.contains("hunter"), "{shown}");
        assert!(run(command, &policies, &held("tokenFile")).stdout.contains("new.test"));
    }
}

#[test]
fn explain_names_rules_overwrites_and_reasons() {
    let idle = policy("idle", "module: tolerations, match: {kinds: [Job]}, settings: {notReadySeconds: 1}");
    let policies = labelling("a", "first") + &labelling("b", "second") + &mirror() + &idle;
    let expected = "in.yaml:1: Pod web
  a (p.yaml:4): changed
    metadata.labels: (absent) -> {\"site\":\"first\"}
  b (p.yaml:9): changed
    metadata.labels.site: \"first\" -> \"second\" (overwrites a)
  edit (p.yaml:14): changed
    spec.containers[0].image: \"nginx\" -> \"m.test/library/nginx\"
      it had no registry, repository nginx, no tag, no digest
  idle (p.yaml:19): not matched: its kind is not Job
";
    assert_eq!(run("explain", &policies, POD).passed(), expected);
    let change = json!({"path": "/metadata/labels/site", "old": "first", "new": "second", "overwrites": "a"});
    assert_eq!(
        values(&run("explain -o json", &policies, POD).passed())[0]["policies"][1]["changes"],
        json!([change])
    );

    let example = repository().join("policies/kubeadmiral");
    let text = Scratch::with(&[])
        .sartor(&format!("explain -p {0} --target oslo {0}/tests/oslo/input.yaml", example.display()), "")
        .clean();
    assert!(
        text.contains("policy.yaml:22 spec.overrideRules[1]): changed\n    spec.replicas: 4 -> 1\n"),
        "{text}"
    );
}

#[test]
fn check_passes_only_when_every_policy_is_content() {
    for policies in [mirror(), mirror().replace("module:", "mode: audit, module:")] {
        let failed = run("check", &policies, POD);
        assert!(
            failed.code == 1 && failed.stdout.contains("policy edit would change spec.containers[0].image")
        );
        assert_eq!(values(&run("check -o json", &policies, POD).stdout)[0]["ok"], false);
        assert_eq!(run("check", &policies, &POD.replace("nginx", "m.test/nginx")).clean(), "");
    }
}

#[test]
fn check_sees_updates_and_deletions() {
    let scratch = Scratch::with(&[]);
    let check = |case: &str, options: &str| {
        let pools = repository().join("policies/node-pools").display().to_string();
        scratch.sartor(
            &format!("check -p {pools} {options} CASE/input.yaml")
                .replace("CASE", &format!("{pools}/tests/{case}")),
            "",
        )
    };
    assert_eq!(
        check("edit-type", "--old CASE/old.yaml").says(&["denied:", "spec.type", "Cloud", "Edge"]).code,
        1
    );
    assert_eq!(check("edit-labels", "--old CASE/old.yaml").clean(), "");
    assert_eq!(
        check("delete-with-members", "--delete --context CASE/context.yaml").says(&["crane-1"]).code,
        1
    );
    check("delete-with-members", "--delete").fails(&["pass them with --context"]);
}

#[test]
fn the_example_policies_pass_their_cases() {
    let results = Run::of(
        Scratch::with(&[]).command(SARTOR).args(["test", "-o", "json"]).arg(repository().join("policies")),
        "",
    );
    assert!(values(&results.clean()).len() >= 16);
}

#[test]
fn test_fails_on_a_wrong_output_a_missing_denial_and_a_second_pass() {
    let shrinks = overrides("jsonpatch: [{operator: remove, path: /a/0}]");
    let list = |items| format!("kind: A\na: [{items}]\n");
    let scratch = Scratch::with(&[
        ("p.yaml", &shrinks),
        ("tests/c/input.yaml", &list("1, 2, 3")),
        ("tests/c/expected.yaml", &list("3")),
    ]);
    let failure = |arguments: &str, part: &str| {
        let run = scratch.sartor(arguments, "");
        assert!(
            run.code == 1 && run.stdout.contains(part) && run.stdout.ends_with("0 passed, 1 failed\n"),
            "{}",
            run.stdout
        );
    };
    failure("test .", "-a: [3]\n+a: [2, 3]\n");
    failure("test --update tests", "a second pass changes the output");
    scratch.write("tests/c/case.yaml", "denied: no way");
    failure("test .", "no policy denied it");
    scratch.write("tests/c/case.yaml", "once: true");
    assert!(scratch.sartor("test .", "").clean().ends_with("1 passed, 0 failed\n"));
    scratch.sartor("test tests/c/input.yaml", "").fails(&["holds no cases"]);
}

#[test]
fn place_agrees_with_the_scheduler() {
    for case in cases("placement.jsonl") {
        let scratch =
            Scratch::with(&[("nodes.json", &json!({"kind": "List", "items": case["nodes"]}).to_string())]);
        let placed =
            values(&scratch.sartor("place --nodes nodes.json -o json", &case["pod"].to_string()).passed())
                .remove(0);
        assert_eq!(placed["feasible"], case["feasible"], "{}", case["name"]);
        assert!(case["best"].is_null() || placed["best"] == case["best"], "{}", case["name"]);
    }
}

#[test]
fn place_judges_the_rendered_workload() {
    let nodes =
        "{kind: Node, metadata: {name: a, labels: {disk: ssd}}}\n---\n{kind: Node, metadata: {name: b}}";
    let policies = policy("where", "module: placement, settings: {nodeSelector: {disk: ssd}}")
        + &policy("when", "module: tolerations, settings: {unreachableSeconds: 27}");
    let scratch = Scratch::with(&[("nodes.yaml", nodes), ("p.yaml", &policies)]);
    assert_eq!(
        values(&scratch.sartor("place --nodes nodes.yaml -p p.yaml -o json", POD).clean())[0]["feasible"],
        json!(["a"])
    );
    let table = scratch.sartor("place --nodes nodes.yaml -p p.yaml", POD).clean();
    assert!(
        ["disk=ssd", "77 s", sartor_place::NOT_MODELLED].iter().all(|part| table.contains(part)),
        "{table}"
    );
    scratch.sartor("place --nodes p.yaml", POD).fails(&["holds no Node"]);
    for slip in ["kind: NODE", "kind: node", "kind: Node.", "knid: Node"] {
        scratch.write("slip.yaml", format!("{{kind: Node, metadata: {{name: a}}}}\n---\n{slip}\n"));
        scratch.sartor("place --nodes slip.yaml", POD).says(&["warning: slip.yaml:3: "]).passed();
        scratch
            .sartor("render -p p.yaml --context slip.yaml", POD)
            .says(&["warning: slip.yaml:3: "])
            .passed();
    }
}
