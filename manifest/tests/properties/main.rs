//! Seeded property tests, with serde_json and json-patch as the reference.

mod lists;
mod values;
mod yaml;

use fastrand::Rng;
use sartor_manifest::frames::{Frame, Frames};
use sartor_manifest::text::{Document, split, to_yaml};
use sartor_manifest::{Json, diff, patch};
use serde_json::Value;

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("SARTOR_SEEDS").map_or(3000, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// Rebuilds a value through the lazy accessors, so that the scanner is what is tested.
fn walk(json: &Json) -> Value {
    match json.as_str() {
        Some(text) => text.into(),
        None if json.is_array() => json.items().iter().map(walk).collect(),
        None if json.is_object() => json.members().iter().map(|m| (m.key(), walk(&m.value))).collect(),
        None => serde_json::from_str(&json.to_string()).unwrap(),
    }
}

fn patched(rng: &mut Rng, value: &Value) -> (Json, Value) {
    let (operations, expected) = values::patch(rng, value);
    (Json::encode(&operations), expected)
}

#[test]
fn the_lazy_reader_agrees_with_serde() {
    for (seed, mut rng) in seeds() {
        let value = values::map(&mut rng, 4);
        for text in [value.to_string(), format!("{value:#}")] {
            assert_eq!(walk(&Json::from_valid(&text)), value, "seed {seed}");
            assert_eq!(walk(&Json::parse(&text).unwrap()), value, "seed {seed}");
        }
    }
}

#[test]
fn patches_and_diffs_agree_with_json_patch() {
    for (seed, mut rng) in seeds() {
        let mut value = values::map(&mut rng, 4);
        let before = Json::encode(&value);
        let (operations, expected) = patched(&mut rng, &value);
        let after = patch::apply(&before, &operations.text(), 1 << 20).unwrap();
        assert_eq!(walk(&after), expected, "seed {seed}");

        let difference = diff::patch(&before, &after);
        assert_eq!(difference.is_none(), value == expected, "seed {seed}");
        let difference: json_patch::Patch =
            serde_json::from_str(difference.as_deref().unwrap_or("[]")).unwrap();
        json_patch::patch(&mut value, &difference).unwrap();
        assert_eq!(value, expected, "seed {seed}");
    }
}

#[test]
fn the_root_can_be_copied_and_nothing_moves_into_itself() {
    let apply = |op: &str, from: &str, path: &str| {
        let operations = serde_json::json!([{"op": op, "from": from, "path": path}]);
        patch::apply(&Json::from_valid("[{},{}]"), &operations.to_string(), 100).map(|json| json.to_string())
    };
    assert_eq!(apply("copy", "", "/0/a").unwrap(), r#"[{"a":[{},{}]},{}]"#);
    assert_eq!(apply("move", "", "").unwrap(), "[{},{}]");
    assert_eq!(apply("move", "/0", "/0/a").unwrap_err(), "/0/a: it lies within `from`");
}

#[test]
fn an_entry_after_a_tab_can_get_a_sibling() {
    let new = Json::from_valid(r#"["a",null]"#);
    let spliced = Document::parse_yaml("\t-\t").unwrap().rewrite(&new);
    assert_eq!(Document::parse_yaml(&spliced).unwrap().value(), &new);
}

#[test]
fn a_rewritten_document_keeps_its_last_line_end() {
    let new = Json::from_valid(r#"{"a":{"b:8 1":"c"}}"#);
    let source = "a: &a*k:a`{b:8 1}\nc`{b: 1\n       d \n";
    let spliced = Document::parse_yaml(source).unwrap().rewrite(&new);
    assert!(spliced.ends_with('\n'), "{spliced:?}");
    assert_eq!(Document::parse_yaml(&spliced).unwrap().value(), &new);
}

#[test]
fn numbers_are_equal_just_when_they_are_the_same_float() {
    let number = |text: String| Json::parse(&text).unwrap();
    assert_eq!(number(format!("1{}", "9".repeat(88))), number("2e88".into()));
    for (seed, mut rng) in seeds() {
        let float = f64::from_bits(rng.u64(..f64::MAX.to_bits()));
        assert_eq!(number(format!("{float:e}")), number(format!("{float:.40e}")), "seed {seed}");
        assert_ne!(number(format!("{float:e}")), number(format!("{:e}", float.next_up())), "seed {seed}");
    }
}

#[test]
fn written_yaml_reads_back() {
    for (seed, mut rng) in seeds() {
        let value = values::map(&mut rng, 4);
        let text = to_yaml(&Json::encode(&value));
        assert_eq!(walk(Document::parse_yaml(&text).unwrap().value()), value, "seed {seed}\n{text}");
    }
}

#[test]
fn spliced_yaml_means_the_patched_value() {
    let mut rewritten_whole = 0;
    for (seed, mut rng) in seeds() {
        let text = yaml::document(&mut rng);
        let document =
            Document::parse_yaml(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        assert_eq!(document.rewrite(document.value()), text, "seed {seed}");

        let (operations, expected) = patched(&mut rng, &walk(document.value()));
        let spliced = document.rewrite(&patch::apply(document.value(), &operations.text(), 1 << 20).unwrap());
        let context = format!("seed {seed}: {operations}\n{text}\n=====\n{spliced}");
        let result = Document::parse_yaml(&spliced).unwrap_or_else(|error| panic!("{error}\n{context}"));
        assert_eq!(walk(result.value()), expected, "{context}");
        assert_eq!(split(&spliced).len(), 1, "{context}");
        if text.contains("\r\n") {
            assert!(!spliced.replace("\r\n", "").contains('\n'), "{context}");
        }
        if !spliced.contains(yaml::WITNESS) {
            rewritten_whole += 1;
            eprintln!("{context}");
        }
    }
    assert_eq!(rewritten_whole, 0, "a line that no patch touches was lost");
}

#[test]
fn spliced_json_stays_json() {
    for (seed, mut rng) in seeds() {
        let value = values::map(&mut rng, 4);
        let pretty = format!("{value:#}");
        for text in [value.to_string(), pretty.replace("\n", "\r\n"), pretty] {
            let document = Document::parse_json(&text).unwrap();
            let (operations, expected) = patched(&mut rng, &value);
            let spliced =
                document.rewrite(&patch::apply(document.value(), &operations.text(), 1 << 20).unwrap());
            assert_eq!(
                serde_json::from_str::<Value>(&spliced).ok(),
                Some(expected),
                "seed {seed}\n{spliced}"
            );
            assert!(text.contains('\n') || !spliced.contains('\n'), "seed {seed}\n{spliced}");
        }
    }
}

#[test]
fn damaged_text_is_refused_or_spliced_rightly() {
    for (seed, mut rng) in seeds() {
        let mut text = yaml::document(&mut rng);
        for _ in 0..rng.usize(1..4) {
            let at = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.floor_char_boundary(at + rng.usize(..3));
            let damage =
                ["", " ", "\n", "? ", ": ", "- ", "[", "{", ",", "#", "!t ", "&z ", "é", "\t", "|", "---\n"];
            text.replace_range(at..end, rng.choice(damage).unwrap());
        }
        for document in split(&text).iter().filter_map(|piece| piece.parse().ok()) {
            if document.value().is_object() {
                let (operations, expected) = patched(&mut rng, &walk(document.value()));
                let spliced =
                    document.rewrite(&patch::apply(document.value(), &operations.text(), 1 << 20).unwrap());
                let result = Document::parse_yaml(&spliced).map(|result| walk(result.value()));
                assert_eq!(result, Ok(expected), "seed {seed}: {operations}\n{text}\n=====\n{spliced}");
            }
        }
    }
}

#[test]
fn validation_agrees_with_serde() {
    let mut refused = 0;
    for (seed, mut rng) in seeds() {
        let value = values::any(&mut rng, 4);
        let mut text = if rng.bool() { value.to_string() } else { format!("{value:#}") };
        let at = text.floor_char_boundary(rng.usize(..=text.len()));
        let damage = [
            "", ",", ":", "\"", "\\", "\\u12", "{", "}", "[", "]", "\n", "\u{c}", "0", "-", ".", "e", "tru",
            " 1",
        ];
        text.replace_range(at..text.floor_char_boundary(at + rng.usize(..2)), rng.choice(damage).unwrap());
        let is_valid = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(Json::checked(&text).is_ok(), is_valid, "seed {seed}: {text}");
        refused += usize::from(!is_valid);
    }
    let nested = |depth| Json::checked(&format!("{}{}", "[".repeat(depth), "]".repeat(depth)));
    assert!(refused > 1000 && nested(100).is_ok() && nested(101).is_err());
}

#[test]
fn a_list_gives_the_same_frames_however_it_is_cut() {
    for (seed, mut rng) in seeds() {
        let items: Vec<Value> = (0..rng.usize(..4)).map(|_| values::map(&mut rng, 3)).collect();
        let list =
            serde_json::json!({"a": values::any(&mut rng, 2), "items": items, "z": values::scalar(&mut rng)});
        let text = if rng.bool() { list.to_string() } else { format!("{list:#}") };
        let (mut frames, mut rebuilt, mut rest) =
            (Frames::of_list("items", 1 << 20), serde_json::json!({}), text.as_bytes());
        while !rest.is_empty() {
            assert!(frames.finish().is_err(), "seed {seed}");
            frames.push(rest.split_off(..rng.usize(1..=rest.len().min(70))).unwrap());
            while let Some(frame) = frames.pull().unwrap() {
                match frame {
                    Frame::Member(key, value) => rebuilt[key] = walk(&value),
                    Frame::Open => rebuilt["items"] = Value::Array(Vec::new()),
                    Frame::Item(item) => rebuilt["items"].as_array_mut().unwrap().push(walk(&item)),
                    Frame::Close | Frame::End => {}
                }
            }
        }
        assert_eq!((frames.finish(), rebuilt), (Ok(()), list), "seed {seed}");
    }
}
