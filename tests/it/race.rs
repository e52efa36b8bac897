//! Several clients race on the gate of a real daemon, and their history is checked afterwards.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::support::*;

#[test]
fn nothing_below_an_acknowledged_fence_is_ever_granted() {
    let site = Site::with(&pages(0..20));
    site.freeze("s0 --activate");
    let daemon = site.serve();
    let (acknowledged, newest, done) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));

    // Each entry is the fence that was acknowledged before a request was sent, the fence of what it was
    // granted, and the commit of its permit.
    let client = |seed| {
        let (mut random, mut permits, mut history) = (fastrand::Rng::with_seed(seed), Vec::<String>::new(), Vec::new());
        while !done.load(SeqCst) {
            let (before, snapshot) = (acknowledged.load(SeqCst), newest.load(SeqCst).saturating_sub(random.u64(..2)));
            let reply = match (random.u8(..3), permits.last()) {
                (0, _) => daemon.ask(&format!("POST /v1/snapshots/s{snapshot}/activate"), ""),
                (1, Some(permit)) => daemon.ask(&format!("POST /v1/permits/{permit}/check"), ""),
                _ => daemon.ask("POST /v1/permits", json!({"run": format!("run-{seed}"), "kind": "train"})),
            };
            assert!([200, 409].contains(&reply.status), "{reply:?}");
            let granted = (reply.status == 200).then(|| reply.json());
            permits.extend(granted.as_ref().and_then(|reply| reply["permit"].as_str()).map(String::from));
            let permit_commit = granted.as_ref().and_then(|reply| reply["commit"].as_u64());
            history.push((before, granted.map(|reply| reply["fence"].as_u64().unwrap_or(snapshot)), permit_commit));
        }
        history
    };
    let history: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..6).map(|seed| scope.spawn(move || client(seed))).collect();
        let admin = scope.spawn(|| {
            for fence in 1..=25 {
                let added = daemon
                    .ask(&format!("POST /v1/evals/set-{fence}?wait=0"), jsonl(&benchmark(fence..fence + 1)))
                    .json();
                acknowledged.store(added["fence"].as_u64().unwrap(), SeqCst);
                assert_eq!(daemon.ask(&format!("POST /v1/snapshots/s{fence}"), "").json()["benchmarkFence"], fence);
                newest.store(fence, SeqCst);
                eventually(|| daemon.ask("POST /v1/permits", json!({"run": "admin", "kind": "train"})).status == 200);
            }
        });
        let finished = admin.join();
        done.store(true, SeqCst);
        finished.map(|()| clients.into_iter().flat_map(|client| client.join().unwrap()).collect()).unwrap()
    });

    let below: Vec<_> =
        history.iter().filter(|(before, granted, _)| granted.is_some_and(|fence| fence < *before)).collect();
    assert!(below.is_empty(), "{} grants below an acknowledged fence, such as {:?}", below.len(), below[0]);
    let grants = history.iter().filter(|(_, granted, _)| granted.is_some()).count();
    assert!(grants >= 25 && history.len() - grants >= 25, "the race must have both grants and denials");

    // In commit order too: snapshot sN is of fence N, and each grant must be for the fence of its own commit.
    let permits: HashMap<_, _> = history.iter().map(|&(_, fence, commit)| (commit, fence)).collect();
    for decision in site.run("log --json").lines().iter().filter(|decision| decision["granted"] == true) {
        if let Some(&fence) = permits.get(&decision["commit"].as_u64()) {
            assert_eq!(decision["fence"].as_u64(), fence, "{decision}");
        }
        if decision["action"] == "snapshot activate" {
            assert_eq!(decision["subject"], format!("s{}", decision["fence"]));
        }
    }
}
