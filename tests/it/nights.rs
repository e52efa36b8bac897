//! Random nights of ingest and freeze, against a plain model of what must never happen.

use std::collections::HashMap;

use crate::support::*;

#[test]
fn no_document_copy_or_relative_ever_changes_sides() {
    let mut conflicts = 0;
    for seed in 0..4 {
        let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(seed));
        let _daemon = site.serve();
        // What each id is: a link of a chain, and its owner. The split that each link has ever been kept in.
        let (mut documents, mut sides) = (HashMap::new(), HashMap::new());
        for night in 0..8 {
            let records: Vec<_> = (0..30).map(|number| {
                let (id, chain, at, owner) = (format!("{night}-{number}"), random.u64(..25), random.usize(..8), random.u32(..1500));
                documents.insert(id.clone(), (chain, at, owner));
                let text = if random.bool() { link(chain, at) } else { link(chain, at).to_uppercase() };
                json!({"id": id, "text": text, "quality": random.f64(), "owner": owner, "source": if random.bool() { "a" } else { "b" }})
            }).collect();
            site.ingest(&records);
            let sources = ["a", "b", "a,b", "a,b"][random.usize(..4)];
            let members = site.freeze(&format!("night-{night} --split 50/25/25 --group-by owner --sources {sources}"));
            conflicts += count(members.values(), "reason", "split-conflict");

            let mut owners = HashMap::new();
            for (id, member) in members.iter().filter(|(_, member)| member["state"] == "kept") {
                let ((chain, at, owner), split) = (documents[id], string(&member["split"]));
                assert_eq!(*sides.entry((chain, at)).or_insert(split.clone()), split, "seed {seed}: {id} moved");
                assert_eq!(
                    *owners.entry(owner).or_insert(split.clone()),
                    split,
                    "seed {seed}: owner {owner} is on two sides"
                );
            }
            for (&(chain, at), split) in &sides {
                assert_eq!(
                    sides.get(&(chain, at + 1)).unwrap_or(split),
                    split,
                    "seed {seed}: chain {chain} crosses at {at}"
                );
            }
            site.run(&format!("snapshot verify night-{night}")).exits(0);
            site.json(&format!("snapshot prune --keep {}", random.u32(..3)));
        }
        assert!(sides.len() > 60);
    }
    assert!(conflicts > 20, "the nights must have bridges to test anything");
}
