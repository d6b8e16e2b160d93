//! A stream gives the same frames and the same error however it is cut, and serde_json's values.

#![no_main]

use sartor_fuzz::walk;
use sartor_manifest::frames::{Frame, Frames};
use serde_json::{Deserializer, Value, json};

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    for max_bytes in [40, 1 << 20] {
        if let (frames, Ok(())) = however_cut(|| Frames::of_values(max_bytes), stream) {
            let expected: Result<Vec<Value>, _> = Deserializer::from_slice(stream).into_iter().collect();
            expected.into_iter().for_each(|expected| assert_eq!(items(&frames), expected));
        }
        let (frames, end) = however_cut(|| Frames::of_list("items", max_bytes), stream);
        match (end, serde_json::from_slice::<Value>(stream)) {
            (Ok(()), Ok(expected)) => assert_eq!(list(&frames), expected),
            (Ok(()), Err(_)) => drop(serde_json::from_slice::<serde::de::IgnoredAny>(stream).unwrap()),
            (Err(why), Ok(valid)) => assert!(!why.contains("half-way") && !why.contains("valid"), "{valid}"),
            (Err(_), Err(_)) => {}
        }
    }
});

type Outcome = (Vec<Frame>, Result<(), String>);

fn however_cut(new: impl Fn() -> Frames, stream: &[u8]) -> Outcome {
    let whole = read(new(), [stream]);
    // The scanner takes 32 bytes a step.
    for size in [1, 31, 32, 33] {
        assert_eq!(read(new(), stream.chunks(size)), whole, "in chunks of {size}");
    }
    assert_eq!(read(new(), stream.split_inclusive(|byte| b"\\\"\n".contains(byte))), whole);
    whole
}

fn read<'a>(mut reader: Frames, chunks: impl IntoIterator<Item = &'a [u8]>) -> Outcome {
    let mut frames = Vec::new();
    let pulled = chunks.into_iter().try_for_each(|chunk| {
        reader.push(chunk);
        while let Some(frame) = reader.pull()? {
            frames.push(frame);
        }
        Ok(())
    });
    (frames, pulled.and_then(|()| reader.finish()))
}

fn items(frames: &[Frame]) -> Vec<Value> {
    let item = |frame: &Frame| if let Frame::Item(item) = frame { walk(item) } else { None };
    frames.iter().map_while(item).collect()
}

fn list(frames: &[Frame]) -> Value {
    let mut list = json!({});
    for (at, frame) in frames.iter().enumerate() {
        match frame {
            Frame::Member(key, value) => list[key] = walk(value).unwrap(),
            Frame::Open => list["items"] = items(&frames[at + 1..]).into(),
            _ => {}
        }
    }
    list
}
