//! What a copy leaves in the source's page cache.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;

use drover_mover::events::Event;
use rustix::fs::{Advice, fadvise};

use crate::support::*;

const HOT_PAGES: u64 = 40;

/// Only some scattered pages of the table are in memory, as a database has them. The table is at rest.
fn with_cold_table() -> Pair {
    let pair = Pair::new();
    pair.write_random("table", 8 * MIB);
    let table = File::open(pair.source.join("table")).unwrap();
    table.sync_all().unwrap();
    rest();
    for advice in [Advice::DontNeed, Advice::Random] {
        fadvise(&table, 0, None, advice).unwrap();
    }
    (0..HOT_PAGES).for_each(|page| table.read_exact_at(&mut [0], page * 200_000).unwrap());
    pair
}

/// The kernel may reclaim a few pages by itself, and on XFS it reads a few ahead of a proof.
#[track_caller]
fn assert_only_hot_pages_are_cached(pair: &Pair) {
    let cached = cached_pages(pair);
    assert!(cached.abs_diff(HOT_PAGES) < HOT_PAGES / 2, "{cached} pages are cached");
}

fn cached_pages(pair: &Pair) -> u64 {
    let output = Command::new("fincore").args(["-no", "PAGES"]).arg(pair.source.join("table")).output();
    String::from_utf8(output.expect("fincore is missing: run scripts/setup").stdout)
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn a_copy_neither_adds_to_the_cache_nor_takes_from_it() {
    for receiver in [Pair::receiver, Pair::local_receiver] {
        let pair = with_cold_table();
        let (_receiver, address) = receiver(&pair, &[]);
        pair.send_once(&address).unwrap();
        assert_only_hot_pages_are_cached(&pair);
        pair.assert_equal();
    }
}

#[test]
fn a_plan_times_a_busy_file_and_leaves_it_uncached() {
    let pair = with_cold_table();
    let event = ask_about(&[], "measure --size-only", &pair.source);
    assert!(matches!(&event, Event::Measured(it) if it.read_bytes_per_second > Some(0)), "{event:?}");
    assert_only_hot_pages_are_cached(&pair);
}
