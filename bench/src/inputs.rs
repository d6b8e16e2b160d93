//! Generated manifests and policies.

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
