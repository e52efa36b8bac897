use std::collections::BTreeMap;

use super::*;
use crate::ids::{DocId, IndexId};

fn open(folder: &Path) -> Store {
    Store::open(DirectoryLock::try_acquire(folder, Access::Create).unwrap().unwrap(), 1 << 20).unwrap()
}

fn run_files(store: &Store) -> usize {
    fs::read_dir(store.lock.directory().join(runs::FOLDER)).unwrap().count()
}

#[test]
fn buckets_equal_a_plain_map_through_spills_merges_restarts_and_freed_indexes() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let bands: Vec<u64> = (0..20_000).map(|_| random.u64(..)).chain([0, u64::MAX]).collect();
    let (mut store, mut plain) = (open(folder.path()), BTreeMap::<(u8, u64), Vec<DocId>>::new());
    for round in 0..60 {
        let (mut view, index) = (store.view().unwrap().for_commit(), random.u8(0..2));
        view.head.index.id = IndexId(index);
        for _ in 0..random.usize(1..300) {
            let (doc, own) = (DocId(view.head.index.documents), random.choose_multiple(bands.iter().copied(), 20));
            view.head.index.documents += 1;
            view.file_in_buckets(doc, &own);
            own.into_iter().for_each(|band| plain.entry((index, band)).or_default().push(doc));
        }
        store.commit(view).unwrap();
        store.spill_buckets_if_full().unwrap();
        match round % 20 {
            5 | 19 => store.merge_runs(u64::MAX, &|| Ok(())).unwrap(),
            18 => assert!(matches!(store.merge_runs(u64::MAX, &|| Err(Error::Stopping)), Err(Error::Stopping))),
            10 => store = (drop(store), open(folder.path())).1,
            13 => {
                store.drop_buckets(IndexId(1)).unwrap();
                plain.retain(|&(index, _), _| index == 0);
            }
            _ => continue,
        }
        assert_eq!(run_files(&store), store.runs().len());
        for index in 0..2 {
            let mut view = store.view().unwrap();
            view.head.index.id = IndexId(index);
            let expected = bands.iter().map(|&band| plain.get(&(index, band)).cloned().unwrap_or_default());
            assert!(view.buckets(&bands).unwrap().into_iter().eq(expected), "round {round}");
        }
    }
    assert!(store.runs().len() <= 8, "{}", store.runs().len());
}

#[test]
fn a_damaged_run_is_reported_and_the_others_are_still_merged() {
    let folder = tempfile::tempdir().unwrap();
    let (store, mut random) = (open(folder.path()), fastrand::Rng::with_seed(1));
    for doc in 0..10 {
        let mut view = store.view().unwrap().for_commit();
        view.file_in_buckets(DocId(doc), &Vec::from_iter((0..1000 + doc).map(|_| random.u64(..))));
        store.commit(view).unwrap();
        store.spill_buckets_over(0).unwrap();
    }
    fs::write(&store.runs().last().unwrap().path, "").unwrap();
    assert!(matches!(store.merge_runs(u64::MAX, &|| Ok(())), Err(Error::Corrupt(_))));
    assert_eq!(run_files(&store), 3);
}
