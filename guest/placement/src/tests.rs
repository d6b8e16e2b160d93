use sartor_sdk::manifest::toleration::{NOT_READY, UNREACHABLE, timed};
use sartor_sdk::testing::{context, evaluate, yaml};

use super::*;

const SSD: &str = "nodeSelector: {disk: ssd}\n";
const NORTH: &str = "{kind: NodePool, metadata: {name: north}, spec: {taints: [
    {key: edge, value: 'true', effect: NoSchedule}, {key: far, effect: NoExecute}, {effect: NoSchedule}]}}";

fn pod(spec: &str) -> Json {
    yaml(&format!("{{apiVersion: v1, kind: Pod, spec: {{{spec}}}}}"))
}

fn workload(api_version: &str, kind: &str, spec: &str) -> Json {
    yaml(&format!("{{apiVersion: {api_version}, kind: {kind}, spec: {{template: {{spec: {{{spec}}}}}}}}}"))
}

/// The result and its warnings, checked to be the same the second time.
fn run(settings: &str, object: &Json, stage: Stage, old: Option<&Json>) -> Result<(Json, String), Stop> {
    let mut context = context(object, stage, vec![yaml(NORTH)]);
    context.old_object = old.cloned();
    let once = evaluate::<Placement>(settings, object, &context)?;
    assert_eq!(evaluate::<Placement>(settings, &once, &context)?, once);
    Ok((once, context.warnings().join("\n")))
}

fn rendered(settings: &str, spec: &str) -> Json {
    run(settings, &pod(spec), Stage::Render, None).unwrap().0["spec"].clone()
}

/// Terms in which each letter is a label that must exist: `ab c` is (a and b) or c. `-` is an empty term.
fn terms(brief: &str) -> String {
    let condition = |key| format!("{{key: {key}, operator: Exists}}");
    let term = |keys: &str| match keys {
        "-" => "{}".into(),
        _ => format!("{{matchExpressions: [{}]}}", keys.chars().map(condition).collect::<Vec<_>>().join(",")),
    };
    format!("[{}]", brief.split_whitespace().map(term).collect::<Vec<_>>().join(","))
}

fn requiring(terms: &str) -> String {
    let required = format!("requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}");
    format!("affinity: {{nodeAffinity: {{{required}}}}}")
}

#[test]
fn required_terms_are_multiplied_into_the_workloads_own() {
    let policy = format!("required: {}", terms("c d"));
    assert_eq!(*rendered(&policy, "").at(affinity::TERMS), yaml(&terms("c d")));
    for (own, expected) in [("a b", "ac ad bc bd"), ("da b", "da bc bd"), ("- a", "ac ad"), ("- -", "-")] {
        let spec = rendered(&policy, &requiring(&terms(own)));
        assert_eq!(*spec.at(affinity::TERMS), yaml(&terms(expected)), "{own}");
    }
}

#[test]
fn unknown_fields_survive_and_fields_join_apart_from_labels() {
    let name = "matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]";
    let own = "matchExpressions: [{key: a, operator: Exists, values: [], new: 1}], newer: 2";
    let spec = rendered(&format!("required: [{{{name}}}]"), &requiring(&format!("[{{{own}}}, {{next: 3}}]")));
    assert_eq!(*spec.at(affinity::TERMS), yaml(&format!("[{{{own}, {name}}}, {{next: 3}}]")));
}

#[test]
fn too_many_terms_are_refused() {
    let object = pod(&requiring(&terms(&"a ".repeat(65))));
    let result = run(&format!("required: {}", terms("c d")), &object, Stage::Create, None);
    let message = "its 65 terms and the policy's 2 multiply to more than 128; join some with In";
    assert_eq!(result, Err(Stop::deny(format!("/spec{}", affinity::TERMS), message)));
}

#[test]
fn a_preference_is_added_once() {
    let entry = |weight| format!("[{{weight: {weight}, preference: {}}}]", yaml(&terms("a"))[0]);
    let policy = format!("preferred: {}\n", entry(80));
    let own = format!(
        "affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: {}}}}}",
        entry(5)
    );
    assert_eq!(*rendered(&policy, "").at(affinity::PREFERRED), yaml(&entry(80)));
    assert_eq!(*rendered(&policy, &own).at(affinity::PREFERRED), yaml(&entry(5)));
    assert_eq!(
        *rendered(&(policy + "onConflict: overwrite"), &own).at(affinity::PREFERRED),
        yaml(&entry(80))
    );
}

#[test]
fn conflicts_follow_the_setting() {
    let own = "nodeSelector: {disk: hdd}, nodeName: n1";
    let with = |choice| rendered(&format!("{SSD}nodeName: n2\nonConflict: {choice}"), own);
    assert_eq!(with("keep"), pod(own)["spec"]);
    assert_eq!(with("overwrite"), yaml("{nodeSelector: {disk: ssd}, nodeName: n2}"));
    for (settings, expected, start) in [
        (SSD, "/spec/nodeSelector/disk", r#""hdd" conflicts with the policy's "ssd"; change"#),
        ("nodeName: n2", "/spec/nodeName", r#""n1" conflicts with the policy's "n2"; change"#),
    ] {
        let Err(Stop::Deny { field, message, .. }) = run(settings, &pod(own), Stage::Create, None) else {
            panic!("{settings} did not deny")
        };
        assert_eq!(field, expected);
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_stored_conflict_is_only_a_warning() {
    let hdd = "nodeSelector: {disk: hdd}";
    let deployment = workload("apps/v1", "Deployment", hdd);
    let unconstrained = workload("apps/v1", "Deployment", "");
    for (object, stage, old) in [
        (&pod(hdd), Stage::Update, Some(&pod(""))),
        (&pod(hdd), Stage::Reconcile, None),
        (&workload("batch/v1", "Job", hdd), Stage::Update, Some(&unconstrained)),
        (&deployment, Stage::Update, Some(&deployment)),
    ] {
        let (result, warnings) = run(SSD, object, stage, old).unwrap();
        assert_eq!(result, *object);
        assert!(warnings.contains(r#"nodeSelector.disk: "hdd" conflicts"#), "{warnings}");
    }
    assert!(matches!(run(SSD, &deployment, Stage::Update, Some(&unconstrained)), Err(Stop::Deny { .. })));
}

#[test]
fn dead_ends_are_warned_of() {
    let warnings = |spec: &str, stage| run(SSD, &pod(spec), stage, None).unwrap().1;
    assert!(warnings("nodeName: n1", Stage::Create).starts_with(r#"nodeName "n1" bypasses"#));
    assert_eq!(warnings("nodeName: n1", Stage::Update), "");
    let no_disk = requiring("[{matchExpressions: [{key: disk, operator: DoesNotExist}]}]");
    assert!(warnings(&no_disk, Stage::Render).starts_with("no node can meet"));
}

#[test]
fn a_pool_is_selected_and_tolerated_before_the_injected_entries() {
    let injected = format!("{}, {}", timed(NOT_READY, 300), timed(UNREACHABLE, 300));
    let own = "{key: far, operator: Exists}";
    let object = pod(&format!("tolerations: [{own}, {injected}]"));
    let expected = pod(&format!(
        "nodeSelector: {{apps.openyurt.io/nodepool: north}},
         tolerations: [{own}, {{key: edge, operator: Equal, value: 'true', effect: NoSchedule}}, {injected}]"
    ));
    assert_eq!(run("nodePool: north", &object, Stage::Create, None).unwrap().0, expected);

    let elsewhere = "nodeSelector: {apps.openyurt.io/nodepool: south}";
    assert_eq!(rendered("nodePool: north\nonConflict: keep", elsewhere), pod(elsewhere)["spec"]);
}

#[test]
fn a_missing_pool_is_an_error_except_for_a_stored_pod() {
    assert_eq!(run("nodePool: west", &pod(""), Stage::Create, None), Err(pool::missing("west").into()));
    assert_eq!(run("nodePool: west", &pod(""), Stage::Update, None).unwrap().1, pool::missing("west"));
}

#[test]
fn a_daemon_set_is_constrained_through_its_template_alone() {
    let result = run(SSD, &workload("apps/v1", "DaemonSet", ""), Stage::Create, None).unwrap().0;
    assert_eq!(result, workload("apps/v1", "DaemonSet", SSD.trim()));
    let mut owned = pod("");
    owned.set("metadata", yaml("ownerReferences: [{kind: DaemonSet, controller: true}]"));
    assert_eq!(run(SSD, &owned, Stage::Create, None).unwrap().0, owned);
}

#[test]
fn a_field_of_the_wrong_type_is_not_replaced() {
    let result = run(SSD, &pod("nodeSelector: [a]"), Stage::Render, None);
    assert_eq!(result, Err(Stop::Error("/spec/nodeSelector is a list; make it a map".into())));
}

#[test]
fn bad_settings_are_named() {
    let preferring = |weight, value| {
        let term = format!("{{matchExpressions: [{{key: a, operator: Gt, values: ['{value}']}}]}}");
        format!("preferred: [{{weight: {weight}, preference: {term}}}]")
    };
    for (settings, start) in [
        ("onConflict: keep", "set nodeSelector"),
        ("nodeSelector: {a: 'b c'}", "nodeSelector.a: "),
        ("nodeName: Node_1", "nodeName: "),
        ("{nodePool: a, nodeSelector: {apps.openyurt.io/nodepool: b}}", "nodePool: nodeSelector selects"),
        ("required: [{}]", "required[0]: an empty term"),
        (
            "required: [{matchFields: [{key: a, operator: In, values: [b]}]}]",
            "required[0].matchFields[0].key: ",
        ),
        (&preferring(0, "1"), "preferred[0].weight: 0 is"),
        (&preferring(101, "1"), "preferred[0].weight: 101 is"),
        (&preferring(1, "abc"), "preferred[0].preference.matchExpressions[0].values: "),
    ] {
        let Err(Stop::Error(message)) = run(settings, &pod(""), Stage::Render, None) else {
            panic!("{settings} was accepted")
        };
        assert!(message.starts_with(start), "{message}");
    }
}
