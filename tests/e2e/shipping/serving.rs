//! Servers that follow tags, and candidates in the shadow of a live module.

use serde_json::json;

use super::registry::*;
use crate::support::server::*;
use crate::support::*;

fn version(server: &Server) -> u8 {
    version_of(&server.admit(&creating(&object(POD))).to_string())
}

#[test]
fn a_tag_is_followed_only_when_asked_and_a_failed_pull_keeps_the_last_set() {
    let Some(registry) = Registry::open() else { return };
    let (author, repository) = (user(), registry.reference("m"));
    let push = |file: &str, tag: &str| {
        author.sartor(&format!("module push {file}.wasm {repository}:{tag}"), "").clean()
    };
    let name = |user: &Scratch, tag: &str| user.write("p.yaml", user_policy(&format!("{repository}:{tag}")));
    push("v1", "stable");
    let [polling, fixed] = ["--poll-seconds 1", ""].map(|options| {
        let user = user();
        name(&user, "stable");
        Server::start(user, &format!("-p p.yaml {options}"))
    });
    push("v2", "stable");
    eventually("the tag is followed", || version(&polling) == 2);
    name(&fixed.scratch, "stable");
    eventually("the file is read again", || fixed.policies()["generation"] == 2);
    assert_eq!(version(&fixed), 1);

    name(&fixed.scratch, "later");
    eventually("the failure shows", || fixed.policies()["errors"].to_string().contains("no tag later"));
    assert_eq!(version(&fixed), 1);
    push("v2", "later");
    eventually("it is tried again", || version(&fixed) == 2);
}

#[test]
fn a_candidate_is_compared_and_never_answers() {
    let with = |candidate: &str| {
        user_policy("./v1.wasm").replace("settings", &format!("candidate: {candidate}, settings"))
    };
    let user = user();
    user.write("p.yaml", with("./v2.wasm"));
    let run =
        user.sartor("render -p p.yaml --strict", POD).says(&["note:", "differs at spec.tolerations[0].key"]);
    assert_eq!(version_of(&run.passed()), 1);

    let server = Server::start(user, "-p p.yaml");
    let candidate = || server.policies()["policies"][0]["candidate"].take();
    let mut content = object(POD);
    content["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    server.admit(&creating(&content));
    assert_eq!(version(&server), 1);
    eventually("both are compared", || candidate()["compared"] == 2);
    assert_eq!(candidate()["disagreements"], 1);
    assert_eq!(
        candidate()["samples"],
        json!(["Pod shop/web: the candidate's result differs at spec.tolerations[0].key"])
    );

    server.scratch.write("p.yaml", with("./absent.wasm"));
    eventually("its error shows", || candidate()["error"].is_string());
    assert_eq!((version(&server), &server.policies()["errors"]), (1, &json!([])));
}
