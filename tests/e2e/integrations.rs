//! sartor inside real Helm and real kustomize, and what it gives to shells and editors.

use std::path::Path;

use crate::support::*;

fn chart() -> Scratch {
    let template = POD.replace("nginx", "{{ .Values.image }}");
    let wipes = policy(
        "wipe",
        "module: overrides, settings: {jsonpatch: [{path: /metadata/annotations, value: {a: b}}]}",
    );
    Scratch::with(&[
        ("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n"),
        ("chart/values.yaml", "image: nginx\n"),
        ("chart/templates/pod.yaml", &template),
        ("p.yaml", &(mirror() + &wipes)),
    ])
}

#[test]
fn helm_4_runs_the_plugin_and_its_errors_reach_the_log() {
    let Some(helm) = tool("helm") else { return };
    let scratch = chart();
    let path = format!("{}:/usr/bin:/bin", helm.parent().unwrap().display());
    let installed =
        Run::of(scratch.command(SARTOR).args(["helm", "install-plugin"]).env("PATH", path), "").clean();
    let log = installed.lines().last().unwrap().rsplit(' ').next().unwrap();
    let template = |argument| {
        let arguments = ["template", "chart", "--post-renderer", "sartor", "--post-renderer-args", argument];
        Run::of(scratch.command(&helm).args(arguments), "")
    };
    let output = template("--policy=p.yaml").clean();
    assert!(
        ["# Source: shop/templates/pod.yaml", "image: m.test/library/nginx", "a: b"]
            .iter()
            .all(|part| output.contains(part)),
        "{output}"
    );
    for (argument, message) in
        [("--policy=absent.yaml", "absent.yaml: No such file"), ("--polcy=p.yaml", "'--polcy'")]
    {
        assert_ne!(template(argument).code, 0);
        assert!(std::fs::read_to_string(log).unwrap().contains(message));
    }
}

#[test]
fn helm_3_runs_render_as_it_is() {
    let Some(helm) = tool("../helm3/bin/helm") else { return };
    let arguments = [
        "template",
        "chart",
        "--post-renderer",
        SARTOR,
        "--post-renderer-args",
        "render",
        "--post-renderer-args",
        "--policy=p.yaml",
    ];
    let scratch = chart();
    assert!(
        Run::of(scratch.command(helm).args(arguments), "").clean().contains("image: m.test/library/nginx")
    );
}

#[test]
fn kustomize_runs_a_policy_as_a_function() {
    let Some(kustomize) = tool("kustomize") else { return };
    let build = |spec: &str| {
        let function = "{config.kubernetes.io/function: 'exec: {path: sartor, args: [krm, --target, edge]}'}";
        let transformer =
            policy("p", spec).replace("{name: p}", &format!("{{name: p, annotations: {function}}}"));
        let kustomization = "resources: [pod.yaml]\ntransformers: [p.yaml]\nnamePrefix: x-\n";
        let scratch = Scratch::with(&[
            ("kustomization.yaml", kustomization),
            ("pod.yaml", POD),
            ("p.yaml", &transformer),
        ]);
        let mut command = scratch.command(&kustomize);
        command
            .args(["build", "--enable-alpha-plugins", "--enable-exec"])
            .env("PATH", Path::new(SARTOR).parent().unwrap());
        Run::of(&mut command, "")
    };
    let output = build(
        "module: overrides, settings: {mirrors: {docker.io: '${target.name}.test'}, jsonpatch: [{path: /metadata/annotations, value: {}}]}",
    );
    assert_eq!(
        output.clean(),
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: x-web\nspec:\n  containers:\n  - image: edge.test/library/nginx\n    name: web\n"
    );
    let failed = build("module: overides").says(&["did you mean `overrides`?"]);
    assert_eq!((failed.code, &*failed.stdout), (1, ""));
}

#[test]
fn krm_takes_only_a_resource_list_with_a_policy() {
    let scratch = Scratch::with(&[]);
    scratch.sartor("krm", POD).fails(&["not a ResourceList"]);
    scratch.sartor("krm", "").fails(&["holds 0 documents"]);
    scratch.sartor("krm", "{kind: ResourceList, items: []}").fails(&["there is no policy"]);
}

#[test]
fn the_schema_accepts_the_examples_and_refuses_a_typo() {
    let scratch = Scratch::with(&[]);
    let schema = jsonschema::validator_for(&values(&scratch.sartor("schema", "").clean())[0]).unwrap();
    let errors = |text: &str| {
        let documents = sartor::manifest::text::split(text)
            .into_iter()
            .map(|piece| values(&piece.parse().unwrap().value().text()).remove(0));
        documents
            .flat_map(|document| {
                schema.iter_errors(&document).map(|error| error.to_string()).collect::<Vec<_>>()
            })
            .collect::<Vec<_>>()
    };
    for example in repository()
        .join("policies")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        for source in sartor::engine::Source::read(&[example]).unwrap() {
            assert_eq!(errors(&source.text), [""; 0], "{}", source.name);
        }
    }
    assert!(
        errors(&policy("p", "module: tolerations, settings: {notReadySeconds: '${target.vars.s}'}"))
            .is_empty()
    );
    for spec in [
        "module: tolerations, settings: {notReady: 1}",
        "module: tolerations, settings: {existing: replace}",
        "module: x, mach: {}",
    ] {
        assert!(!errors(&policy("p", spec)).is_empty(), "{spec}");
    }
}

#[test]
fn bash_completes_options() {
    let script = format!(
        "source <({SARTOR} completions bash); COMP_WORDS=(sartor render --all); COMP_CWORD=2; _sartor sartor --all render; echo ${{COMPREPLY[@]}}"
    );
    let scratch = Scratch::with(&[]);
    assert_eq!(Run::of(scratch.command("bash").args(["-c", &script]), "").passed(), "--all-targets\n");
}
