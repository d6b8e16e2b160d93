//! Random YAML in the styles that people and tools write.

use fastrand::Rng;

use crate::values;

/// A line that no patch touches, and that writing the document afresh would lose.
pub const WITNESS: &str = "witness:   'here'  # stays";

pub fn document(rng: &mut Rng) -> String {
    let (step, list_indent) = (rng.usize(2..5), rng.usize(..3));
    let mut writer = Writer { rng, out: String::new(), step, list_indent, anchors: Vec::new(), named: 0 };
    writer.out = format!("{}{WITNESS}\n", writer.pick(&["", "# head\n", "---\n", "--- # c\n\n"]));
    writer.map(0, 3, false);
    let mut text = writer.out;
    if rng.u8(..6) == 0 {
        text.pop();
    }
    if rng.u8(..5) == 0 { text.replace('\n', "\r\n") } else { text }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    out: String,
    step: usize,
    list_indent: usize,
    /// Finished anchors, and whether each is a map.
    anchors: Vec<(usize, bool)>,
    named: usize,
}

impl Writer<'_> {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.rng.choice(choices).unwrap()
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn end_line(&mut self) {
        let end = self.pick(&[
            "\n",
            "\n",
            "\n",
            "\n",
            " # note\n",
            "   \n",
            "\n\n",
            "\n# aside: - x\n",
            "\n          # deep\n",
        ]);
        self.out.push_str(end);
    }

    fn key(&mut self) -> String {
        match self.rng.choice(values::KEYS).unwrap() {
            key if key.contains(':') || self.one_in(6) => format!("\"{key}\""),
            key => key.into(),
        }
    }

    fn map(&mut self, column: usize, depth: u8, beside_dash: bool) {
        for at in 0..self.rng.u8(1..5) {
            self.out.push_str(&" ".repeat(if at == 0 && beside_dash { 0 } else { column }));
            let maps: Vec<_> = self.anchors.iter().filter(|anchor| anchor.1).map(|anchor| anchor.0).collect();
            if let Some(anchor) = self.rng.choice(maps).filter(|_| column > 0 && self.one_in(4)) {
                self.out.push_str(&format!("<<: *a{anchor}\n"));
            } else {
                let key = self.key();
                self.out.push_str(&format!("{key}:"));
                self.value(column, depth, false);
            }
        }
    }

    fn list(&mut self, column: usize, depth: u8, beside_dash: bool) {
        for at in 0..self.rng.u8(1..4) {
            self.out.push_str(&" ".repeat(if at == 0 && beside_dash { 0 } else { column }));
            self.out.push('-');
            self.value(column, depth, true);
        }
    }

    /// Writes what follows a key or dash at `column`, to the end of its last line.
    fn value(&mut self, column: usize, depth: u8, is_item: bool) {
        if let Some(&(anchor, _)) = self.rng.choice(&self.anchors).filter(|_| self.rng.u8(..8) == 0) {
            self.out.push_str(&format!(" *a{anchor}"));
            return self.end_line();
        }
        let anchor = self.one_in(7).then(|| {
            self.named += 1;
            self.out.push_str(&format!(" &a{}", self.named));
            self.named
        });
        let inner = " ".repeat(column + self.step);
        let choice = self.rng.u8(..if depth == 0 { 7 } else { 13 });
        match choice {
            0 => self.end_line(),
            1 => {
                let header = self.pick(&["|", "|-", "|+", ">", ">-", "| # why"]);
                let tail = self.pick(&["", "", "\n"]);
                self.out.push_str(&format!(" {header}\n{inner}one\n{inner}two\n{tail}"));
            }
            2 => {
                let quote = self.pick(&["", "'", "\""]);
                self.out.push_str(&format!(" {quote}folded\n{inner}text{quote}\n"));
            }
            3 => {
                let gap = if self.one_in(3) {
                    format!("{}\n{inner}", self.pick(&["", " # c"]))
                } else {
                    " ".into()
                };
                self.out.push(' ');
                self.flow(&gap, 2);
                self.end_line();
            }
            4..7 => {
                self.out.push(' ');
                self.scalar();
                self.end_line();
            }
            _ => {
                let beside_dash = is_item && anchor.is_none() && !self.one_in(5);
                if beside_dash {
                    self.out.push(' ')
                } else {
                    self.end_line()
                }
                match (choice, is_item) {
                    (7..10, true) => self.map(column + 2, depth - 1, beside_dash),
                    (7..10, false) => self.map(column + self.step, depth - 1, false),
                    (_, true) => self.list(column + 2, depth - 1, beside_dash),
                    (_, false) => self.list(column + self.list_indent, depth - 1, false),
                }
            }
        }
        self.anchors.extend(anchor.map(|anchor| (anchor, (7..10).contains(&choice))));
    }

    fn scalar(&mut self) {
        let text = match self.rng.u8(..3) {
            0 => values::scalar(self.rng).to_string().replace(['\u{85}', '\u{2028}'], ""),
            _ => self
                .pick(&["web", "--v=2", "on", "0644", "1e3", "~", "'it''s'", "!!str 12", "0x1F", "日本"])
                .into(),
        };
        self.out.push_str(&text);
    }

    fn flow(&mut self, gap: &str, depth: u8) {
        let is_map = self.rng.bool();
        let count = self.rng.u8(..4);
        self.out.push(if is_map { '{' } else { '[' });
        for at in 0..count {
            self.out.push_str(if at > 0 || gap.len() > 1 { gap } else { "" });
            if is_map {
                let key = self.key();
                self.out.push_str(&format!("{key}: "));
            }
            if depth > 0 && self.one_in(4) {
                self.flow(" ", depth - 1)
            } else {
                self.scalar()
            }
            if at + 1 < count || self.one_in(5) {
                self.out.push(',');
            }
        }
        self.out.push_str(if self.rng.bool() { gap } else { "" });
        self.out.push(if is_map { '}' } else { ']' });
    }
}
