//! The lines that a writer has acknowledged.

use std::collections::HashSet;

pub struct Witness(Vec<Line>);

struct Line {
    text: String,
    number: u64,
    run: String,
    node: String,
    uptime: f64,
}

impl Witness {
    pub fn read(path: &str) -> Self {
        Self::parse(&std::fs::read_to_string(path).unwrap_or_default())
    }

    fn parse(log: &str) -> Self {
        let line = |text: &str| {
            let [number, run, node, uptime] = text.split(' ').collect::<Vec<_>>()[..] else {
                panic!("a torn line: {text:?}")
            };
            let (number, uptime) = (number.parse().unwrap(), uptime.parse().unwrap());
            Line { text: text.into(), number, run: run.into(), node: node.into(), uptime }
        };
        Self(log.split_inclusive('\n').filter_map(|text| text.strip_suffix('\n')).map(line).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Where the last line was written.
    pub fn node(&self) -> &str {
        self.0.last().map_or("", |line| &line.node)
    }

    /// The id of each process that wrote, in order.
    pub fn runs(&self) -> Vec<&str> {
        self.0.chunk_by(|one, next| one.run == next.run).map(|lines| lines[0].run.as_str()).collect()
    }

    /// Seconds between the last line of the process before, and the first line of the newest.
    pub fn last_gap(&self) -> f64 {
        let pair =
            self.0.windows(2).rfind(|pair| pair[0].run != pair[1].run).expect("the writer never restarted");
        pair[1].uptime - pair[0].uptime
    }

    pub fn audit(&self, stored: &str) -> Result<(), String> {
        let runs = self.runs();
        if runs.iter().collect::<HashSet<_>>().len() < runs.len() {
            return Err("two processes wrote at once".into());
        }
        if let Some(pair) = self.0.windows(2).find(|pair| pair[1].number <= pair[0].number) {
            return Err(format!("it ran on a stale copy: {:?} follows {:?}", pair[1].text, pair[0].text));
        }
        let mut stored = stored.lines();
        match self.0.iter().find(|line| !stored.any(|text| text == line.text)) {
            Some(lost) => Err(format!("the acknowledged write {:?} is lost", lost.text)),
            None if self.0.is_empty() => Err("nothing was witnessed".into()),
            None => Ok(()),
        }
    }
}

#[test]
fn the_audit_finds_each_kind_of_harm() {
    let audit =
        |witnessed: &str, stored: &str| Witness::parse(witnessed).audit(stored).err().unwrap_or_default();
    let (whole, stale, twice) = ("1 a n 1\n2 b m 2\n", "1 a n 1\n1 b m 2\n", "1 a n 1\n2 b m 2\n3 a n 3\n");
    assert_eq!(audit(whole, whole), "");
    assert!(audit(whole, "2 b m 2").contains("lost"));
    assert!(audit(stale, stale).contains("stale"));
    assert!(audit(twice, twice).contains("at once"));
}
