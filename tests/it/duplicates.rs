//! Exact groups, near edges, clusters and policies.

use crate::support::*;

#[test]
fn texts_too_short_for_a_shingle_have_exact_duplicates_only() {
    let texts = ["cat", "dog", " CAT\n", "2+2=4", "2*2=4"];
    let site = Site::new();
    let verdicts = site.ingest(&texts.map(|text| json!({"text": text})));
    assert_eq!(column(&verdicts, "duplicate"), "none none exact none none");
    assert_eq!(verdicts[2]["duplicateOf"], "stdin:1");
    assert_eq!(count(site.freeze("s").values(), "state", "kept"), 4);
}

#[test]
fn blank_and_wordless_texts_get_a_verdict_each() {
    let site = Site::new();
    let verdicts = site.ingest(&["", " \t\u{200b}", "!!!", "😀😀", "🎉"].map(|text| json!({"text": text})));
    assert_eq!(column(&verdicts, "duplicate"), "empty empty none none none");
    assert_eq!(column(site.freeze("s").values(), "reason"), "empty empty null null null");
}

#[test]
fn different_articles_in_any_script_are_all_kept() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut articles = Vec::new();
    for (letters, space) in [('ا'..='غ', " "), ('क'..='ह', " "), ('ก'..='ฮ', ""), ('ሀ'..='ቆ', " ")] {
        for _ in 0..30 {
            let words: Vec<String> = (0..80).map(|_| (0..5).map(|_| random.char(letters.clone())).collect()).collect();
            articles.push(doc(articles.len(), format!("Home News 2024 Contact us {}", words.join(space))));
        }
    }
    assert_eq!(count(Site::with(&articles).freeze("s").values(), "state", "kept"), 120);
}

#[test]
fn a_paragraph_without_spaces_with_two_characters_changed_is_near() {
    let mut random = fastrand::Rng::with_seed(1);
    for letters in ['一'..='龥', 'あ'..='ん'] {
        let mut text: Vec<char> = (0..150).map(|_| random.char(letters.clone())).collect();
        let site = Site::with(&[doc("a", String::from_iter(&text))]);
        (text[40], text[100]) = ('々', '々');
        assert_eq!(site.check_text(&String::from_iter(text))["duplicate"], "near");
    }
}

#[test]
fn tables_that_differ_only_in_their_numbers_are_distinct() {
    let table = |step: u32| {
        (1..40)
            .map(|row| format!("| region {row} | revenue {} | cost {} |\n", row * step, row + step))
            .collect::<String>()
    };
    assert_eq!(column(&Site::new().ingest(&[doc("a", table(17)), doc("b", table(31))]), "duplicate"), "none none");
}

#[test]
fn a_check_after_a_restart_gives_the_exact_jaccard_and_changes_nothing() {
    let text = words(1, 193);
    let site = Site::with(&[doc("A", excerpt(&text, 0..182))]);
    let before = site.json("status");
    // 178 shingles each, of which 167 are shared.
    let verdict = site.check_text(&excerpt(&text, 11..193));
    assert_eq!((&verdict["duplicateOf"], &verdict["jaccard"]), (&json!("A"), &json!(167.0 / 189.0)));
    assert_eq!(site.check_text(&(excerpt(&text, 0..182) + " " + &words(2, 22)))["jaccard"], 0.89);
    assert_eq!(site.json("status"), before);
}

#[test]
fn the_threshold_is_met_exactly_or_not_at_all() {
    let text = words(1, 105);
    let site = Site::with(&[doc("a", excerpt(&text, 0..84))]);
    assert_eq!(column(&site.check(&[doc("b", excerpt(&text, 0..104)), doc("c", text)]), "duplicate"), "near none");
    // With scattered edits the outlines cannot tell, and the exact comparison decides: 890/1110, then 885/1115.
    let (text, spots) = (words(2, 1004), |count: usize| (1..=count).map(|spot| 40 * spot));
    let site = Site::with(&[doc("a", &text)]);
    let edits = [22, 23].map(|count| doc(count, edited(&text, spots(count))));
    assert_eq!(column(&site.check(&edits), "duplicate"), "near none");
}

#[test]
fn records_of_one_check_do_not_see_each_other() {
    let twins = [doc("a", words(1, 50)), doc("b", words(1, 50))];
    assert_eq!(column(&Site::with(&pages(5..6)).check(&twins), "duplicate"), "none none");
}

#[test]
fn explain_shows_the_cluster_and_how_close_each_relative_is() {
    let site =
        Site::with(&[doc("a", link(1, 0)), doc("far", link(1, 2)), doc("x/y?", link(1, 1)), doc("copy", link(1, 0))]);
    let explained = &site.json("explain a")[0];
    assert_eq!(explained["duplicateClusterSize"], 4);
    assert_eq!(column(explained["relatives"].as_array().unwrap(), "relation"), "exact near indirect");
    assert_eq!(site.json(&format!("explain {}", string(&explained["key"])))[0], *explained);
    site.run("explain x/y?").exits(0).says("0.852");
    site.run("explain nobody").exits(2).says("there is no document");
}

#[test]
fn order_batch_size_threads_and_memory_change_no_snapshot() {
    let mut records = pages(0..12_000);
    for chain in 0..40 {
        records.extend((0..6).map(|number| doc(format!("{chain}-{number}"), link(50_000 + chain, number))));
        records.extend([
            doc(format!("{chain}-copy"), link(50_000 + chain, 3)),
            doc(format!("{chain}-page"), edited(&words(chain, 60), [59])),
        ]);
    }
    let mut results = Vec::new();
    // The least memory also makes the buckets spill in mid-ingest.
    for (seed, files, flags) in [(1, 1, "--threads 1"), (2, 7, "--threads 4 --memory 64MiB"), (3, 300, "--threads 2")] {
        let site = Site::new();
        fastrand::Rng::with_seed(seed).shuffle(&mut records);
        for (number, part) in records.chunks(records.len().div_ceil(files)).enumerate() {
            site.write(&format!("in/{}/{number}.jsonl", number % 2), jsonl(part));
        }
        for half in 0..files.min(2) {
            site.json(&format!("ingest in/{half} {flags}"));
        }
        let members = site.freeze(&format!("s {flags}"));
        let manifest = site.json("snapshot show s");
        assert_eq!(manifest["metrics"]["clusters"], 12_040);
        results.push((members, manifest["membersDigest"].clone(), manifest["metrics"].clone()));
    }
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn a_store_keeps_its_policy_and_refuses_another() {
    let site = Site::new();
    site.pipe("ingest - --policy dedup.v5", jsonl(&[doc("a", words(1, 100))])).exits(0);
    // One changed word in a hundred is near at 5-grams, and not at 13.
    let verdict = site.check_text(&edited(&words(1, 100), [50]));
    assert_eq!((&verdict["duplicate"], &verdict["policy"]), (&json!("none"), &json!("dedup.v5")));

    site.write("same.json", site.run("policy show").out);
    site.write("other.json", site.read("same.json").replace("\"ngrams\": 13", "\"ngrams\": 7"));
    for daemon in [false, true] {
        let _daemon = daemon.then(|| site.serve());
        site.run("status --policy same.json").exits(0);
        site.run("ingest - --policy other.json").exits(2).says("differs in fingerprint").says("policy shadow");
    }
}

#[test]
fn ids_and_texts_are_found_once_their_buckets_are_on_disk() {
    let site = Site::with(&[doc("twice", "first"), doc("again", "deleted")]);
    site.json("delete again");
    site.ingest(&pages(0..4000));
    assert!(!site.files("store/buckets").is_empty());
    let records = [doc("twice", "first"), doc("twice", "second"), doc("again", "deleted"), doc("copy", "FIRST")];
    assert_eq!(column(&site.ingest(&records), "duplicate"), "unchanged none none exact");
    assert_eq!(count(&site.ingest(&records), "duplicate", "unchanged"), 4);
    assert_eq!(["twice", "again"].map(|id| site.json(&format!("explain {id}")).as_array().unwrap().len()), [2, 1]);
    assert_eq!(site.json("delete again")["deleted"], 1);
    site.is_sound();
}
