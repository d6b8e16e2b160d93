use sartor_sdk::testing::{context, evaluate, yaml};

use super::*;

const TIMES: &str = "notReadySeconds: 40\nunreachableSeconds: 20\n";
const STOCK: &str =
    "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300},
    {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}";

/// Each resulting entry as `key=seconds`.
fn run(settings: &str, stage: Stage, metadata: &str, tolerations: &str) -> String {
    let pod = yaml(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{tolerations: [{tolerations}]}}}}"
    ));
    let once = evaluate::<Tolerations>(settings, &pod, &context(&pod, stage, vec![])).unwrap();
    assert_eq!(evaluate::<Tolerations>(settings, &once, &context(&once, stage, vec![])).unwrap(), once);
    let brief = |entry: &Json| {
        format!("{}={}", entry["key"].str_or_empty().rsplit('/').next().unwrap(), entry[SECONDS])
    };
    once["spec"]["tolerations"].items().iter().map(brief).collect::<Vec<_>>().join(" ")
}

#[test]
fn injected_entries_are_replaced_only_where_a_server_can_have_added_them() {
    assert_eq!(run(TIMES, Stage::Create, "", STOCK), "not-ready=40 unreachable=20");
    assert_eq!(run(TIMES, Stage::Reconcile, "", STOCK), "not-ready=40 unreachable=20");
    assert_eq!(run(TIMES, Stage::Render, "", STOCK), "not-ready=300 unreachable=300");
    assert_eq!(
        run(&format!("{TIMES}existing: overwrite"), Stage::Update, "", STOCK),
        "not-ready=300 unreachable=300"
    );
    let deliberate = "annotations: {sartor.dev/keep-tolerations: 'true'}";
    assert_eq!(run(TIMES, Stage::Create, deliberate, STOCK), "not-ready=300 unreachable=300");
}

#[test]
fn entries_that_are_not_last_are_injected_only_if_nobody_owns_the_list() {
    let list = format!("{STOCK}, {{key: gpu, operator: Exists}}");
    let managed = |fields| format!("managedFields: [{{fieldsV1: {{'f:spec': {{{fields}}}}}}}]");
    assert_eq!(run(TIMES, Stage::Create, &managed(""), &list), "not-ready=40 unreachable=20 gpu=null");
    let owned = managed("'f:tolerations': {}");
    assert_eq!(run(TIMES, Stage::Create, &owned, &list), "not-ready=300 unreachable=300 gpu=null");
}

#[test]
fn a_time_goes_before_a_wildcard_that_would_hide_it() {
    for existing in ["overwrite", "cap"] {
        let result = run(&format!("{TIMES}existing: {existing}"), Stage::Render, "", "{operator: Exists}");
        assert_eq!(result, "not-ready=40 unreachable=20 =null");
    }
}

#[test]
fn a_cap_only_shortens() {
    let own = STOCK.replacen("300", "5", 1);
    assert_eq!(run(&format!("{TIMES}existing: cap"), Stage::Render, "", &own), "not-ready=5 unreachable=20");
}

#[test]
fn the_pods_of_a_daemon_set_get_no_times() {
    assert_eq!(run(TIMES, Stage::Create, "ownerReferences: [{kind: DaemonSet, controller: true}]", ""), "");
}

#[test]
fn adding_updates_an_equal_entry_and_keeps_others() {
    let add = "add: [{key: a, value: x, effect: NoExecute, tolerationSeconds: 9}]";
    assert_eq!(run(add, Stage::Render, "", "{key: a, operator: Equal, value: x, effect: NoExecute}"), "a=9");
    assert_eq!(run(add, Stage::Render, "", "{key: a, value: other, effect: NoExecute}"), "a=null a=9");
    assert_eq!(run(add, Stage::Create, "", STOCK), "a=9 not-ready=300 unreachable=300");
}

#[test]
fn removal_spares_stored_pods() {
    let list = "{key: a, operator: Exists}, {key: b, operator: Exists}";
    assert_eq!(run("remove: [{key: a}]", Stage::Render, "", list), "b=null");
    assert_eq!(run("remove: [{key: a}]", Stage::Update, "", list), "a=null b=null");
}
