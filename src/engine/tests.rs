//! What can be shown only from inside: a tampered store, a replayed scan, and a fence that moves in mid-ingest.

use std::time::Duration;

use super::pool::Promise;
use super::*;
use crate::gate::Caller;
use crate::ids::{Commit, DocId, Fence, IndexId};
use crate::input::Chunk;
use crate::snapshot::FreezeOptions;
use crate::store::{DocumentRow, Packed, Part, Relative, Split, Withholding, tables};

const SNAPSHOT: SnapshotId = SnapshotId(0);

fn text(seed: u32) -> String {
    (0..400).map(|word| format!("w{seed}x{word} ")).collect()
}

fn chunk(texts: &[String]) -> Chunk {
    let line = |(quality, text): (i32, _)| format!("{}\n", serde_json::json!({"text": text, "quality": -quality}));
    Chunk::new("in", 1, (0i32..).zip(texts).map(line).collect::<String>())
}

fn engine_with(texts: &[String]) -> (Engine, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::try_open(folder.path(), Access::Create, &Config::default()).unwrap().unwrap();
    engine.process(Job::new(Mode::Ingest), &chunk(texts)).unwrap();
    (engine, folder)
}

fn add_set(engine: &Engine, seed: u32) {
    engine.add_eval(&Caller::owner(), &format!("set-{seed}"), Default::default(), [Ok(chunk(&[text(seed)]))]).unwrap();
    assert!(engine.wait_for_scan(Duration::MAX).unwrap().is_none());
}

/// Puts a document in this part alone, or in none.
fn place(view: &mut View, doc: u32, part: Option<Part>) {
    for other in Part::ALL {
        let mut docs = view.require::<tables::Parts>(&(SNAPSHOT, other.number())).unwrap();
        let _ = if Some(other) == part { docs.insert(doc) } else { docs.remove(doc) };
        view.put::<tables::Parts>(&(SNAPSHOT, other.number()), &docs);
    }
}

fn point(view: &mut View, doc: u32, keeper: Option<u32>) {
    let row = view.require::<tables::Relatives>(&(SNAPSHOT, DocId(doc))).unwrap();
    view.put::<tables::Relatives>(&(SNAPSHOT, DocId(doc)), &Relative { duplicate_of: keeper.map(DocId), ..row });
}

fn replace_text(view: &mut View, doc: DocId) {
    let row = DocumentRow { text: Some(view.append(Packed::text("other", true))), ..view.document(doc).unwrap() };
    view.put::<tables::Documents>(&doc, &row);
}

fn edit_manifest(view: &mut View, field: &str) {
    let mut manifest = view.require::<tables::Manifests>(&SNAPSHOT).unwrap();
    manifest[field] = "sha256:00".into();
    view.put::<tables::Manifests>(&SNAPSHOT, &manifest);
}

#[test]
fn verify_fails_on_each_kind_of_tampering() {
    const TRAIN: Option<Part> = Some(Part::Kept(Split::Train));
    type Tamper = fn(&mut View);
    // Document 1 is a near duplicate of 0, and 3 is a member of the set.
    let tamperings: [(Tamper, &str); 12] = [
        (|view| place(view, 2, None), "not the complete set"),
        (|view| place(view, 9, TRAIN), "came after the freeze"),
        (|view| place(view, 2, Some(Part::Kept(Split::Test))), "membership does not match its digest"),
        (|view| place(view, 2, Some(Part::Withheld(Withholding::Empty))), "has no cause"),
        (|view| place(view, 3, TRAIN), "overlaps an evaluation set"),
        (|view| place(view, 0, Some(Part::Quarantined)), "duplicateOf is not kept"),
        (|view| point(view, 1, Some(2)), "policy would keep another"),
        (|view| _ = (place(view, 1, Some(Part::Kept(Split::Test))), point(view, 1, None)), "clusters cross splits"),
        (
            |view| {
                _ = (
                    place(view, 1, TRAIN),
                    point(view, 1, None),
                    place(view, 0, Some(Part::Duplicate)),
                    point(view, 0, Some(1)),
                )
            },
            "policy would keep another",
        ),
        (|view| replace_text(view, DocId(2)), "not the one that was indexed"),
        (|view| edit_manifest(view, "policyDigest"), "not the one that it was frozen under"),
        (|view| edit_manifest(view, "candidatesDigest"), "candidates do not match"),
    ];
    for (tamper, fault) in tamperings {
        let (engine, _folder) = engine_with(&[text(0), text(0) + "more", text(1), text(2)]);
        add_set(&engine, 2);
        engine
            .freeze(&Caller::owner(), "s", &FreezeOptions { split: Some("100/0/0".into()), ..Default::default() })
            .unwrap();
        assert_eq!(engine.verify("s", None).unwrap().faults, [""; 0]);
        let change = move |view: &mut View| {
            tamper(view);
            Ok(())
        };
        engine.crew.writer.change(change).unwrap();
        let faults = engine.verify("s", None).unwrap().faults;
        assert!(faults.iter().any(|found| found.contains(fault)), "{fault}: {faults:?}");
    }
}

#[test]
fn a_scan_result_for_another_fence_policy_or_stretch_is_refused() {
    let (engine, _folder) = engine_with(&[text(0), text(1)]);
    add_set(&engine, 7);
    add_set(&engine, 1);
    let (index, docs) = (engine.view().unwrap().head.index.born, DocId(0)..DocId(2));
    let current = scanner::ScanResult { fence: Fence(2), index, docs: docs.clone(), found: Vec::new() };
    let replay = |result| {
        let mut view = engine.view().unwrap();
        view.head.scan = Some(docs.clone());
        (scanner::record(&mut view, result).is_ok(), view.head.scan.is_none())
    };
    assert_eq!(replay(scanner::ScanResult { fence: Fence(1), ..current.clone() }), (false, false));
    assert_eq!(replay(scanner::ScanResult { index: Commit(99), ..current.clone() }), (false, false));
    assert_eq!(replay(scanner::ScanResult { docs: DocId(1)..DocId(2), ..current.clone() }), (false, false));
    assert_eq!(replay(current), (true, true));
}

#[test]
fn a_record_prepared_before_a_set_was_added_is_scanned_again() {
    // The second is a copy of a stored text, which is not carried along.
    for stored in [vec![], vec![text(0), text(1)]] {
        let ((engine, _folder), job) = (engine_with(&stored), Job::new(Mode::Ingest));
        let prepared = prepare::prepare_chunk(&engine.crew.core, &job, &chunk(&[text(1)]));
        add_set(&engine, 1);
        let outcome = engine.crew.writer.ingest(job.into(), Promise::kept(prepared), None).wait().unwrap();
        assert!(matches!(&outcome.replies[0], Reply::Verdict(verdict) if verdict.matches[0].via.is_none()));
    }
}

/// Each document has its id's entry and its text's last.
fn forget_bands(view: &mut View) {
    for (commit, entries) in view.all::<tables::BucketLog>().unwrap() {
        let kept = entries.chunk_by(|a, b| { a.1 } == { b.1 }).flat_map(|own| own.iter().rev().take(2).copied());
        view.put::<tables::BucketLog>(&commit, &kept.collect());
    }
}

#[test]
fn the_doctor_finds_each_broken_invariant_and_a_repair_mends_it() {
    const INDEX: IndexId = IndexId(0);
    type Break = fn(&mut View);
    // Document 1 is a near duplicate of 0, and 3 is a member of the set.
    let breaks: [(Break, &str); 9] = [
        (|view| view.clear::<tables::BucketLog>(&()), "not found by its key"),
        (|view| view.delete::<tables::Placements>(&(INDEX, DocId(2))), "lacks a row"),
        (|view| view.clear::<tables::BucketLog>(&()), "not found by its hash"),
        (
            |view| view.put::<tables::Outlines>(&(INDEX, DocId(2), 0), &crate::sketch::Outline::of(&[1])),
            "an outline is not",
        ),
        (forget_bands, "missing from its buckets"),
        (|view| view.delete::<tables::Parents>(&(INDEX, DocId(1))), "in different clusters"),
        (|view| view.delete::<tables::Parents>(&(INDEX, DocId(3))), "not tainted"),
        (|view| view.head.index.clusters += 1, "count of clusters"),
        (|view| replace_text(view, DocId(2)), "indexed under another hash"),
    ];
    for (damage, fault) in breaks {
        let (engine, folder) = engine_with(&[text(0), text(0) + "more", text(1), text(2)]);
        add_set(&engine, 2);
        assert_eq!(engine.doctor().unwrap().faults, [""; 0]);
        engine.crew.writer.change(move |view| Ok::<_, crate::Error>(()).inspect(|()| damage(view))).unwrap();
        drop(engine);
        let faults = Engine::try_open(folder.path(), Access::Read, &Config::default())
            .unwrap()
            .unwrap()
            .doctor()
            .unwrap()
            .faults;
        assert!(faults.iter().any(|found| found.contains(fault)), "{fault}: {faults:?}");
        assert_eq!(Engine::try_repair(folder.path(), &Config::default()).unwrap().unwrap().faults, [""; 0], "{fault}");
    }
}
