use fastrand::Rng;
use sartor_sdk::manifest::decode::decode;
use sartor_sdk::manifest::selector::{Operator, Requirement, StringMap, Term};
use sartor_sdk::testing::{context, evaluate, yaml};

use super::*;

const KEYS: [&str; 3] = ["a", "b", "c"];

fn value(rng: &mut Rng) -> String {
    rng.u8(1..4).to_string()
}

fn condition(rng: &mut Rng) -> Requirement {
    use Operator::*;
    let operator = [In, NotIn, Exists, DoesNotExist, Gt, Lt][rng.usize(..6)];
    let values = if matches!(operator, Exists | DoesNotExist) { vec![] } else { vec![value(rng)] };
    Requirement { key: KEYS[rng.usize(..3)].into(), operator, values }
}

fn terms(rng: &mut Rng, least_conditions: usize) -> Vec<Term> {
    let term = |rng: &mut Rng| Term {
        match_expressions: (0..rng.usize(least_conditions..3)).map(|_| condition(rng)).collect(),
        match_fields: (rng.u8(..6) == 0)
            .then(|| Requirement::equals("metadata.name", &value(rng)))
            .into_iter()
            .collect(),
    };
    (0..rng.usize(1..4)).map(|_| term(rng)).collect()
}

#[test]
fn the_result_allows_just_the_nodes_that_both_allow_and_twice_equals_once() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (own, policy) = (terms(rng, 0), terms(rng, 1));
        let pod = yaml(&format!(
            "{{apiVersion: v1, kind: Pod, spec: {{affinity: {{nodeAffinity: {{
                requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {}}}}}}}}}}}",
            Json::encode(&own)
        ));
        let settings = format!(
            "{{required: {}, preferred: [{{weight: 9, preference: {}}}]}}",
            Json::encode(&policy),
            Json::encode(&policy[0])
        );
        let context = context(&pod, Stage::Create, vec![]);
        let once = evaluate::<Placement>(&settings, &pod, &context).unwrap();
        assert_eq!(evaluate::<Placement>(&settings, &once, &context).unwrap(), once, "seed {seed}");

        let result: Vec<Term> = decode(&once["spec"].at(affinity::TERMS).text()).unwrap();
        for _ in 0..30 {
            let name = value(rng);
            let labels: StringMap =
                (0..rng.usize(..5)).map(|_| (KEYS[rng.usize(..3)].into(), value(rng))).collect();
            let allows = |terms: &[Term]| terms.iter().any(|term| term.matches(&name, &labels));
            assert_eq!(allows(&result), allows(&own) && allows(&policy), "seed {seed}");
        }
    }
}
