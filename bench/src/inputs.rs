//! Generated manifests and policies.

use sartor_manifest::Json;
use sartor_manifest::text::{Document, to_pretty_json, to_yaml};

pub fn deployments(count: usize) -> String {
    let template = include_str!("../jobs/deployment.template");
    let fill = |n: usize| {
        let fields = [("NUMBER", n), ("TEAM", n % 7), ("REPLICAS", 1 + n % 5), ("MINOR", n % 30)];
        fields.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, &value.to_string()))
    };
    (0..count).map(fill).collect()
}

pub fn policy(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: sartor.dev/v1alpha1\nkind: Policy\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

pub fn nodes(count: usize) -> String {
    let node = |n: usize| {
        let labels = format!(
            "kubernetes.io/hostname: node-{n}, zone: z{}, disk: d{}, cores: '{}'",
            n % 11,
            n % 3,
            4 << (n % 5)
        );
        let taints =
            ["", "", "{key: gpu, effect: NoSchedule}", "{key: spot, effect: PreferNoSchedule}"][n % 4];
        format!(
            "---\n{{apiVersion: v1, kind: Node, metadata: {{name: node-{n}, labels: {{{labels}}}}}, spec: {{taints: [{taints}]}}}}\n"
        )
    };
    (0..count).map(node).collect()
}

pub fn constrained_pods(count: usize) -> String {
    let pod = |n: usize| {
        let term = |key, operator, value| {
            format!("{{matchExpressions: [{{key: {key}, operator: {operator}, values: ['{value}']}}]}}")
        };
        let required = format!(
            "{{nodeSelectorTerms: [{}, {}]}}",
            term("zone", "In", format!("z{}", n % 11)),
            term("cores", "Gt", (n % 40).to_string())
        );
        let preferred =
            format!("[{{weight: 50, preference: {}}}]", term("zone", "NotIn", format!("z{}", n % 7)));
        let affinity = format!(
            "requiredDuringSchedulingIgnoredDuringExecution: {required}, preferredDuringSchedulingIgnoredDuringExecution: {preferred}"
        );
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: pod-{n}}}, spec: {{nodeSelector: {{disk: d{}}}, affinity: {{nodeAffinity: {{{affinity}}}}}}}}}\n",
            n % 3
        )
    };
    (0..count).map(pod).collect()
}

/// Each module, with settings that change [`pod`] or [`node`].
pub const MODULES: [(&str, &str); 5] = [
    ("overrides", "mirrors: {docker.io: m.test, registry.example: m.test}"),
    ("tolerations", "notReadySeconds: 40, unreachableSeconds: 20"),
    ("server-address", "servers: [203.0.113.10], sites: [env]"),
    ("placement", "nodeSelector: {disk: d1}"),
    ("nodepool", ""),
];

pub const POOL: &str = r#"{"apiVersion":"apps.openyurt.io/v1beta2","kind":"NodePool","metadata":{"name":"harbour"},
    "spec":{"labels":{"site":"harbour"},"taints":[{"key":"edge","effect":"NoSchedule"}]}}"#;

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

/// Compact, as an API client sends it.
pub fn object(yaml: &str) -> Json {
    Document::parse_yaml(yaml).expect("it is valid").value().clone()
}

pub fn pod(containers: usize) -> Json {
    let env = "env: [{name: KUBERNETES_SERVICE_HOST, value: 10.96.0.1}, {name: MODE, value: production}]";
    let containers = listed(containers, |n| {
        format!("{{name: c{n}, image: 'shop/part-{n}:1.2', args: [--port={n}], {env}}}")
    });
    object(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{generateName: web-}}, spec: {{containers: [{containers}]}}}}"
    ))
}

pub fn node(labels: usize) -> Json {
    let labels = listed(labels, |n| format!("feature.node.example/cpu-{n}: 'true'"));
    let metadata = format!("generateName: node-, labels: {{apps.openyurt.io/nodepool: harbour, {labels}}}");
    object(&format!("{{apiVersion: v1, kind: Node, metadata: {{{metadata}}}}}"))
}

pub fn config_map(lines: usize) -> String {
    let data = "    a line of some configuration file, with its value = 12345\n".repeat(lines);
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: large}}\ndata:\n  a: |\n{data}")
}

pub fn definition(fields: usize) -> String {
    let text = r#""What this field is for, and what it does when absent.\nIt cannot be updated.""#;
    let list = format!("{{type: array, items: {{type: string, description: {text}}}}}");
    let fields = listed(fields, |n| {
        format!("field{n}: {{type: object, description: {text}, properties: {{values: {list}}}}}")
    });
    let schema = format!("{{openAPIV3Schema: {{type: object, properties: {{{fields}}}}}}}");
    let versions = format!("[{{name: v1, served: true, storage: true, schema: {schema}}}]");
    let spec = format!(
        "{{group: example.test, scope: Cluster, names: {{kind: Thing, plural: things}}, versions: {versions}}}"
    );
    to_yaml(&object(&format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: things.example.test}}, spec: {spec}}}"
    )))
}

/// A Pod as an API server has stored it.
pub fn stored_pod() -> Json {
    Json::from_valid(include_str!("../../tests/cases/review-pod-create.json"))["request"]["object"].clone()
}

/// About this many bytes of Pods, Deployments and ConfigMaps, laid out as by `kubectl get -A`.
pub fn cluster_dump(bytes: usize, as_json: bool) -> String {
    let objects = [stored_pod(), object(&deployments(1)), object(&config_map(8))];
    let item = |object: &Json| match as_json {
        true => format!("\n{},", to_pretty_json(object).replace("  ", "    ")).replace('\n', "\n        "),
        false => format!("- {}\n", to_yaml(object).trim_end().replace('\n', "\n  ")),
    };
    let round: String = objects.iter().map(item).collect();
    let items: String =
        (0..bytes / round.len()).map(|n| round.replace("app-0", &format!("app-{n}"))).collect();
    match as_json {
        true => format!(
            "{{\n    \"apiVersion\": \"v1\",\n    \"items\": [{}\n    ],\n    \"kind\": \"List\"\n}}\n",
            items.trim_end_matches(',')
        ),
        false => format!("apiVersion: v1\nitems:\n{items}kind: List\nmetadata:\n  resourceVersion: \"\"\n"),
    }
}
