//! Twice equals once, for random settings on random workloads, through the real components.

use fastrand::Rng;
use sartor::engine::{Json, Options, Policies, Request, Runtime, Scope, Source, Stage};

use crate::support::*;

/// Up to `most` of `choices`, joined by commas.
fn some(rng: &mut Rng, most: usize, choices: &[&str]) -> String {
    (0..rng.usize(..=most)).map(|_| *rng.choice(choices).unwrap()).collect::<Vec<_>>().join(", ")
}

const TOLERATIONS: [&str; 9] = [
    "{operator: Exists}",
    "{operator: Exists, effect: NoExecute, tolerationSeconds: 90}",
    "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}",
    "{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}",
    "{key: node.kubernetes.io/unreachable, operator: Exists}",
    "{key: node.kubernetes.io/not-ready, value: x, effect: NoExecute}",
    "{key: gpu, value: a, effect: NoExecute, tolerationSeconds: 5}",
    "{key: gpu, operator: Exists, effect: NoExecute}",
    "{key: gpu, value: b, effect: NoSchedule}",
];

fn workload(rng: &mut Rng) -> Json {
    let words = ["--v", "'2'", "--v=3", "--server-addr", "--server-addr=a:1", "--master=x", "run", "--p"];
    let mut container = |name| {
        let image = rng.choice(["a", "x/a:1", "quay.io/a", "m.test/hub/a", "localhost:5000/a.b/c"]).unwrap();
        let variables =
            some(rng, 2, &["{name: A, value: x}", "{name: KUBERNETES_SERVICE_HOST, valueFrom: {}}"]);
        format!(
            "{{name: {name}, image: '{image}', command: [{}], args: [{}], env: [{variables}]}}",
            some(rng, 2, &words),
            some(rng, 3, &words)
        )
    };
    let containers =
        format!("containers: [{}], initContainers: [{}]", container("yurt-hub"), container("init"));
    let spec = format!("{{{containers}, tolerations: [{}]}}", some(rng, 3, &TOLERATIONS));
    let text = match rng.choice(["Pod", "Deployment", "DaemonSet"]).unwrap() {
        "Pod" => format!("{{apiVersion: v1, kind: Pod, metadata: {{}}, spec: {spec}}}"),
        kind => format!(
            "{{apiVersion: apps/v1, kind: {kind}, metadata: {{}}, spec: {{template: {{spec: {spec}}}}}}}"
        ),
    };
    sartor::manifest::text::Document::parse_yaml(&text).unwrap().value().clone()
}

fn tolerations(rng: &mut Rng) -> String {
    let existing = rng.choice(["keep", "overwrite", "cap"]).unwrap();
    let (add, remove) = (
        some(rng, 3, &TOLERATIONS),
        some(rng, 1, &["{key: gpu}", "{effect: NoExecute}", "{operator: Exists}"]),
    );
    let unreachable = rng.choice(["null", "20", "600"]).unwrap();
    format!(
        "notReadySeconds: 40, unreachableSeconds: {unreachable}, existing: {existing}, add: [{add}], remove: [{remove}]"
    )
}

fn server_address(rng: &mut Rng) -> String {
    let (servers, from) = (some(rng, 1, &["'[::1]:1'"]), some(rng, 1, &["a", "'*'"]));
    format!("servers: [new.test, {servers}], sites: [yurthub, env], flags: [--master], from: [{from}]")
}

fn overrides(rng: &mut Rng) -> String {
    let image = [
        "{imageComponent: Registry, value: m.test/hub}",
        "{imageComponent: Registry, value: plain}",
        "{imageComponent: Registry, operator: addIfAbsent, value: r.test}",
        "{imageComponent: Tag, operator: addIfAbsent, value: v1}",
        "{imageComponent: Repository, value: x/y}",
    ];
    let args = [
        "{operator: append, value: [--v=3]}",
        "{operator: append, value: [--p, run]}",
        "{operator: delete, value: ['2']}",
    ];
    let envs = [
        "{operator: set, value: [{name: A, value: z}]}",
        "{operator: addIfAbsent, value: [{name: B}]}",
        "{operator: delete}",
    ];
    let labels = [
        "{operator: addIfAbsent, value: {a: b}, podTemplate: true}",
        "{value: {a: c}}",
        "{operator: delete, value: {a: ''}}",
    ];
    let patches = [
        "{operator: add, path: /x/-, value: 1, createParents: true}",
        "{operator: remove, path: /spec/gone}",
    ];
    let (images, mirrors) = if rng.bool() {
        (some(rng, 1, &image), "")
    } else {
        (String::new(), "docker.io: m.test/hub, quay.io: quay.io/m")
    };
    format!(
        "image: [{{operations: [{images}]}}], mirrors: {{{mirrors}}}, args: [{}], flags: [{}], envs: [{}], labels: [{}], jsonpatch: [{}]",
        some(rng, 2, &args),
        some(rng, 1, &["{set: {--w: 4}}", "{set: {--master: true}, delete: [--server-addr]}"]),
        some(rng, 2, &envs),
        some(rng, 2, &labels),
        some(rng, 2, &patches),
    )
}

fn check(module: &str, settings: fn(&mut Rng) -> String) {
    let runtime =
        Runtime::new(Options { cache_dir: Some(cache_home().join("sartor")), ..Default::default() }).unwrap();
    let _loaded = runtime
        .bundled(sartor::engine::BUNDLED.iter().find(|bundled| bundled.name == module).unwrap())
        .unwrap();
    let mut changed = 0;
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let text = policy(
            "p",
            &format!(
                "module: {module}, match: {{kinds: [Pod, Deployment, DaemonSet]}}, settings: {{{}}}",
                settings(rng)
            ),
        );
        let stage = rng.choice([Stage::Render, Stage::Create]).unwrap();
        let policies = Policies::load(&runtime, &[Source::inline("p", &text)]).unwrap();
        let set = policies.prepare(None, &Scope { stages: vec![stage], ..Scope::files() }).unwrap();
        for _ in 0..5 {
            let object = workload(rng);
            let pass = |object: &Json| match set.evaluate(object, &Request { stage, ..Request::default() }) {
                Ok(outcome) => outcome.object,
                Err(failure) => panic!("seed {seed}: {failure}\n{text}{object}"),
            };
            let once = pass(&object);
            assert_eq!(pass(&once), once, "seed {seed} at {stage}\n{text}{object}");
            changed += usize::from(once != object);
        }
    }
    assert!(changed > 500, "only {changed} objects changed");
}

#[test]
fn of_overrides() {
    check("overrides", overrides);
}

#[test]
fn of_tolerations() {
    check("tolerations", tolerations);
}

#[test]
fn of_server_address() {
    check("server-address", server_address);
}
