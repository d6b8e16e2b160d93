//! References survive parsing, and mirrors give references. The input is an image, then prefixes and mirrors.

#![no_main]

use sartor_fuzz::{fields, render_container};
use sartor_manifest::Json;
use sartor_manifest::image::Image;
use sartor_overrides::Overrides;
use sartor_sdk::Stop;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some([image, rest @ ..]) = fields(input).as_deref() {
        check_parts(image);
        check_mirrors(image, rest.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect());
        rest.last().inspect(|value| check_override(image, value));
    }
});

fn check_parts(text: &str) {
    let Ok(image) = Image::parse(text, true) else { return };
    assert_eq!(image.text(), text);
    let name = image.full_name();
    if name.len() <= 255 {
        assert_eq!(Image::parse(&name, true).unwrap().full_name(), name);
    }
}

fn render(settings: &Value, image: &str) -> Result<String, Stop> {
    let container = render_container::<Overrides>(settings, &Json::object([("image", image)]))?;
    Ok(container["image"].str_or_empty().into())
}

fn check_mirrors(text: &str, mirrors: Value) {
    let settings = json!({"mirrors": mirrors});
    if render_container::<Overrides>(&settings, &Json::empty_object()).is_err() {
        return;
    }
    // Chains of mirrors that never settle are an error.
    let Ok(once) = render(&settings, text) else { return };
    assert_eq!(render(&settings, &once).unwrap(), once);
    match Image::parse(text, true) {
        Ok(old) => {
            let new = Image::parse(&once, true).unwrap_or_else(|why| panic!("{settings} on {text}: {why}"));
            assert_eq!((new.tag, new.digest), (old.tag, old.digest), "{settings} on {text}");
        }
        Err(_) => assert_eq!(once, text),
    }
}

fn check_override(text: &str, value: &str) {
    for component in ["Registry", "Repository", "Tag", "Digest"] {
        let settings = json!({"image": [{"operations": [{"imageComponent": component, "value": value}]}]});
        let Ok(once) = render(&settings, text) else { continue };
        assert_eq!(render(&settings, &once).unwrap(), once, "{settings} on {text}");
        let (old, new) = (Image::parse(text, true).unwrap(), Image::parse(&once, true).unwrap());
        assert_eq!(new.tag, if component == "Tag" { value } else { &old.tag }, "{settings} on {text}");
        assert_eq!(
            new.digest,
            if component == "Digest" { value } else { &old.digest },
            "{settings} on {text}"
        );
    }
}
