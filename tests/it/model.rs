//! Random ingests, deletes, new sets, freezes, restarts and restores, against a plain model of what they mean.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

const FAMILIES: u64 = 8;

/// A family and a variant. Variants of a family are all near each other, and each family holds one question.
type Text = (u64, u64);

fn text((family, variant): Text) -> String {
    format!("{} variant{variant}", planted(&question(family)))
}

#[derive(Clone, Default)]
struct Model {
    /// The living documents, by id.
    documents: BTreeMap<String, Text>,
    /// Every text that was ever stored, and the least text of its cluster.
    clusters: BTreeMap<Text, Text>,
    /// The families whose question is registered.
    protected: BTreeSet<u64>,
    ledger: BTreeMap<Text, String>,
}

impl Model {
    fn ingest(&mut self, id: &str, new: Text) -> [&'static str; 2] {
        let relatives: Vec<Text> = self.documents.values().copied().filter(|text| text.0 == new.0).collect();
        let duplicate = match self.documents.insert(id.into(), new) {
            Some(_) => "unchanged",
            None if relatives.contains(&new) => "exact",
            None if relatives.is_empty() => "none",
            None => "near",
        };
        self.clusters.entry(new).or_insert(new);
        let joined: BTreeSet<Text> = relatives.iter().chain([&new]).map(|text| self.clusters[text]).collect();
        self.clusters
            .values_mut()
            .filter(|cluster| joined.contains(cluster))
            .for_each(|cluster| *cluster = *joined.first().unwrap());
        let unmatched = if self.protected.is_empty() { "unknown" } else { "clean" };
        [duplicate, if self.protected.contains(&new.0) { "contaminated" } else { unmatched }]
    }

    fn check_snapshot(&mut self, members: &Members) {
        assert!(members.keys().eq(self.documents.keys()));
        for family in 0..FAMILIES {
            let own: Vec<_> = self
                .documents
                .iter()
                .filter(|(_, text)| text.0 == family)
                .map(|(id, text)| (&members[id], *text))
                .collect();
            let Some(&(_, any)) = own.first() else { continue };
            let states = ["kept", "quarantined", "withheld"]
                .map(|state| count(own.iter().map(|(member, _)| *member), "state", state));
            let in_cluster = self.ledger.iter().filter(|(text, _)| self.clusters[text] == self.clusters[&any]);
            let splits: BTreeSet<_> = in_cluster.map(|(_, split)| split.clone()).collect();
            match self.protected.contains(&family) {
                true => assert_eq!(states, [0, own.len(), 0]),
                false if splits.len() > 1 => assert!(states[0] <= 1 && states[1] == 0),
                false => assert_eq!(states, [1, 0, 0]),
            }
            let Some(split) = own.iter().find_map(|(member, _)| member["split"].as_str()) else { continue };
            assert!(splits.is_empty() || splits.contains(split));
            for (_, text) in own.iter().filter(|(member, _)| member["state"] != "withheld") {
                assert_eq!(self.ledger.entry(*text).or_insert(split.into()), split);
            }
        }
    }
}

#[test]
fn the_store_does_what_the_model_does() {
    for seed in 0..3 {
        let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(seed));
        let (mut daemon, mut model, mut backed_up) = (Some(site.serve()), Model::default(), None);
        for step in 0..120 {
            println!("seed {seed}, step {step}");
            let living = random.choice(model.documents.clone());
            match (random.u8(..40), living) {
                (0..6, Some((id, _))) => assert_eq!(
                    site.json(&format!("delete {id}"))["deleted"],
                    model.documents.remove(&id).iter().count()
                ),
                (6..10, Some((_, (family, _)))) => {
                    site.json(&format!("delete --source family-{family}"));
                    model.documents.retain(|_, text| text.0 != family);
                }
                (10, _) => {
                    let family = random.u64(..FAMILIES);
                    site.add_eval(&format!("set-{family}"), &benchmark(family..family + 1));
                    model.protected.insert(family);
                }
                (11..17, Some(_)) => {
                    model.check_snapshot(&site.freeze(&format!("s{step} --split 34/33/33")));
                    site.run(&format!("snapshot verify s{step}")).exits(0);
                }
                (17..20, _) => {
                    drop(daemon.take());
                    daemon = random.bool().then(|| site.serve());
                }
                (20..22, _) => backed_up = Some((model.clone(), site.json("backup copy"))),
                (22, _) if backed_up.is_some() => {
                    drop(daemon.take());
                    std::fs::remove_dir_all(site.path("store")).unwrap();
                    site.json("restore copy");
                    model = backed_up.clone().unwrap().0;
                }
                _ => {
                    let chosen = Vec::from_iter(
                        (0..random.usize(1..5)).map(|_| ((random.u64(..FAMILIES), random.u64(..3)), random.u8(..2))),
                    );
                    let record = |&(new @ (family, variant), copy): &(Text, u8)| {
                        plus(
                            doc(format!("{family}-{variant}-{copy}"), text(new)),
                            json!({"source": format!("family-{family}")}),
                        )
                    };
                    for (verdict, (new, _)) in
                        site.ingest(&Vec::from_iter(chosen.iter().map(record))).iter().zip(chosen)
                    {
                        assert_eq!(
                            [&verdict["duplicate"], &verdict["contamination"]],
                            model.ingest(&string(&verdict["id"]), new)
                        );
                    }
                }
            }
            let (status, families) =
                (site.json("status"), BTreeSet::from_iter(model.documents.values().map(|text| text.0)));
            assert_eq!(
                [&status["documents"], &status["clusters"], &status["fence"]],
                [model.documents.len(), families.len(), model.protected.len()]
            );
        }
        site.is_sound();
    }
}
