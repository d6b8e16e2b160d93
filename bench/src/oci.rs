//! A module from the OCI cache beside the same one in a file.

use anyhow::{Result, ensure};

use crate::inputs::{deployments, policy};
use crate::measure::{Bench, verdict};
use crate::server::Server;

pub fn cached_beside_local(bench: &Bench) -> Result<()> {
    let uses = |module: &str| {
        policy("p", &format!("module: '{module}', settings: {{mirrors: {{docker.io: m.test}}}}"))
    };
    bench.write("in.yaml", &deployments(1))?;
    bench.write("local.yaml", &uses("./m.wasm"))?;
    bench.write("registry.yaml", "{version: 0.1, storage: {inmemory: {}}}")?;
    bench.output("sartor module export overrides -o m.wasm")?;
    let registry =
        Server::start(bench, "env REGISTRY_HTTP_ADDR=ADDRESS docker-registry serve registry.yaml")?;
    let reference = format!("oci://{}/overrides:1", registry.address);
    bench.write("locked/p.yaml", &uses(&reference))?;
    bench.output(&format!("sartor module push m.wasm {reference}"))?;
    bench.output("sartor module lock -p locked")?;
    drop(registry);

    let lines = ["sartor render -p local.yaml in.yaml", "sartor render -p locked in.yaml"];
    ensure!(bench.output(lines[0])? == bench.output(lines[1])?, "the results differ");
    let [local, cached] = bench.race(lines)?;
    println!(
        "a local file {local:.2} ms; locked, with the registry gone, {cached:.2} ms, {:.2}x: {}",
        cached / local,
        verdict(cached <= 1.1 * local, "within 10%")
    );
    Ok(())
}
