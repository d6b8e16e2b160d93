//! Requests through curl, whole or as they stream.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;

use super::server::Running;
use super::{Run, values};

#[derive(Clone)]
pub struct Curl {
    base: String,
    options: Vec<String>,
}

pub struct Answer {
    /// 0 if the answer broke off, or none came.
    pub code: u16,
    pub headers: String,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!((200..300).contains(&self.code), "{} {}", self.code, self.body);
        values(&self.body).remove(0)
    }

    #[track_caller]
    pub fn refuses(&self, code: u16, parts: &[&str]) {
        assert_eq!(self.code, code, "{}", self.body);
        let status = values(&self.body).remove(0);
        assert_eq!((&status["kind"], &status["code"]), (&"Status".into(), &code.into()));
        parts.iter().for_each(|part| {
            assert!(status["message"].as_str().unwrap().contains(part), "no {part:?} in {status}")
        });
    }
}

impl Curl {
    pub fn new(base: &str) -> Self {
        Self { base: base.into(), options: Vec::new() }
    }

    pub fn with(&self, options: &[&str]) -> Self {
        let options = self.options.iter().cloned().chain(options.iter().map(ToString::to_string));
        Self { base: self.base.clone(), options: options.collect() }
    }

    pub fn header(&self, header: &str) -> Self {
        self.with(&["-H", header])
    }

    pub fn command(&self, path: &str) -> Command {
        let mut command = Command::new("curl");
        command
            .args(["-q", "-sSN", "--noproxy", "*", "--max-time", "120"])
            .args(&self.options)
            .arg(format!("{}{path}", self.base));
        command
    }

    pub fn get(&self, path: &str) -> Answer {
        self.run(path, "")
    }

    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &str) -> Answer {
        self.with(&[
            "-X",
            method,
            "-H",
            &format!("content-type: {content_type}"),
            "-H",
            "expect:",
            "--data-binary",
            "@-",
        ])
        .run(path, body)
    }

    fn run(&self, path: &str, body: &str) -> Answer {
        let run = Run::of(self.command(path).arg("-i"), body);
        let (headers, body) = run.stdout.split_once("\r\n\r\n").unwrap_or_default();
        let code =
            headers.split(' ').nth(1).filter(|_| run.code == 0).map_or(0, |code| code.parse().unwrap());
        Answer { code, headers: headers.to_lowercase(), body: body.into() }
    }

    pub fn watch(&self, path: &str) -> Lines {
        Lines::of(&mut self.command(path))
    }
}

/// A program's output, as it comes.
pub struct Lines(Receiver<String>, #[allow(dead_code, reason = "it ends the program")] Running);

impl Lines {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let ((sender, receiver), lines) =
            (channel(), BufReader::new(child.stdout.take().unwrap()).split(b'\n'));
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into()))
        });
        Self(receiver, Running(child))
    }

    /// The next line, unless the output has ended.
    #[track_caller]
    pub fn line(&self) -> Option<String> {
        let line = self.0.recv_timeout(Duration::from_secs(60));
        assert_ne!(line, Err(std::sync::mpsc::RecvTimeoutError::Timeout));
        line.ok()
    }

    #[track_caller]
    pub fn event(&self) -> Value {
        values(&self.line().expect("another event")).remove(0)
    }

    /// The next event, as `TYPE NAME`.
    #[track_caller]
    pub fn brief(&self) -> String {
        let event = self.event();
        format!(
            "{} {}",
            event["type"].as_str().unwrap(),
            event["object"]["metadata"]["name"].as_str().unwrap_or_default()
        )
    }
}
