//! Verifying what real cosign signs.

use super::registry::*;
use crate::support::*;

#[test]
fn both_forms_verify_and_nothing_else_runs_even_from_the_cache() {
    let Some((registry, cosign)) = Registry::open().zip(tool("cosign")) else { return };
    let (user, host) = (user(), &registry.host);
    let cosign = |arguments: &str| {
        Run::of(user.command(&cosign).args(arguments.split_whitespace()).env("COSIGN_PASSWORD", ""), "")
            .passed()
    };
    for key in ["ours", "theirs"] {
        cosign(&format!("generate-key-pair --output-key-prefix {key}"));
    }
    for (repository, file, form) in
        [("team/three", "v1", ""), ("team/two", "v2", "--new-bundle-format=false")]
    {
        let digest = user.sartor(&format!("module push {file}.wasm oci://{host}/{repository}:1"), "").clean();
        let sign = |key| {
            cosign(&format!(
                "sign --yes --key {key}.key --use-signing-config=false --tlog-upload=false {form} {host}/{repository}@{digest}"
            ))
        };
        user.write("p.yaml", user_policy(&format!("oci://{host}/{repository}:1")));
        let render =
            |options: &str| user.sartor(&format!("render -p p.yaml {}", options.replace("HOST", host)), POD);

        let expected = render("--trust HOST/tea=ours.pub").clean();
        render("--trust HOST/team=ours.pub").fails(&["it has no signature"]);
        render("--trust HOST/team=ours.pub --offline").fails(&["the cache has no signature"]);
        sign("theirs");
        render("--trust HOST=theirs.pub --trust HOST/team=ours.pub")
            .fails(&["no signature of it is by the key"]);
        sign("ours");
        assert_eq!(render("--trust HOST/team=ours.pub").clean(), expected);
        assert_eq!(render("--trust HOST/team=ours.pub --offline").clean(), expected);
        render("--trust HOST=ours.key").fails(&["no ECDSA P-256 public key"]);
    }

    // A good signature of another module vouches for nothing.
    let notes: Vec<_> = user
        .path("cache/sartor/oci/signatures")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    let [first, second] = [0, 1].map(|at| std::fs::read(&notes[at]).unwrap());
    std::fs::write(&notes[0], second).and(std::fs::write(&notes[1], first)).unwrap();
    for repository in ["two", "three"] {
        user.sartor(
            &format!("module pull oci://{host}/team/{repository}:1 --offline --trust {host}=ours.pub"),
            "",
        )
        .fails(&["the cache has no signature"]);
    }
}
