//! A List that is cut into items gives what it gives whole.

use fastrand::Rng;
use sartor_manifest::text::{Piece, join, split};
use sartor_manifest::{Json, patch};

use super::{patched, seeds, values, walk, yaml};

fn list(rng: &mut Rng) -> String {
    let padding = "x".repeat(256 << 10);
    if rng.bool() {
        let items: Vec<_> = (0..rng.usize(1..4)).map(|_| values::map(rng, 3)).collect();
        let list = serde_json::json!({"a": {"items": [{}]}, "items": items, "kind": "List", "z": padding});
        return if rng.bool() { list.to_string() } else { format!("{list:#}") };
    }
    let indent = " ".repeat(rng.usize(..3));
    let item = |_| {
        let map = yaml::document(rng).replace("\r\n", "\n");
        let lines = map[map.find(yaml::WITNESS).unwrap()..].lines().map(|line| format!("{indent}  {line}\n"));
        lines.collect::<String>().replacen(&format!("{indent}  "), &format!("{indent}- "), 1)
    };
    let items: String = (0..3).map(item).collect();
    let head = "a:\n  b: c\nkind: List\nitems: # all\n";
    let text = format!("{head}{items}z: '{padding}'\n");
    if rng.bool() { text.replace('\n', "\r\n") } else { text }
}

#[test]
fn items_read_convert_and_splice_as_their_list_does() {
    for (seed, mut rng) in seeds().step_by(15) {
        let text = list(&mut rng);
        let [whole] = &split(&text)[..] else { panic!("seed {seed}") };
        let (document, items) = (whole.parse().unwrap(), whole.items().unwrap());
        let parts: Vec<_> = items.iter().map(|item| item.parse().unwrap()).collect();
        let converted = items.iter().zip(&parts).map(|(item, part)| item.converted(part.value()));
        assert!(converted.collect::<String>() == whole.converted(document.value()), "seed {seed}");
        let surrounded = |item: &Piece| item.surroundings().join(item.text);
        assert!(items.iter().map(surrounded).collect::<String>() == whole.text, "seed {seed}");

        let (mut expected, mut texts) = (document.value().clone(), Vec::new());
        let read = |text: &str| split(text)[0].parse().unwrap().value().clone();
        for (at, part) in parts.iter().enumerate() {
            let old = &document.value()["items"][at];
            let new = patch::apply(old, &patched(&mut rng, &walk(old)).0.text(), 1 << 20).unwrap();
            texts.push(part.rewrite(&if part.value().is_array() {
                Json::from(vec![new.clone()])
            } else {
                new.clone()
            }));
            expected.child("items").items_mut()[at] = new.clone();

            // One edit at a time, since an edit that needs a cautious style passes it on to its whole document.
            let mut alone = document.value().clone();
            alone.child("items").items_mut()[at] = new;
            let spliced = join(&text, [(&items[at], Some(&*texts[at]))]).concat();
            let [ours, theirs] = [spliced, document.rewrite(&alone)].map(|text| text.replace("xxxxxxxx", ""));
            assert_eq!(ours, theirs, "seed {seed}");
        }
        let spliced = join(&text, items.iter().zip(texts.iter().map(|text| Some(&**text)))).concat();
        assert!(read(&spliced) == expected, "seed {seed}");
    }
}
