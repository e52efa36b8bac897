//! Audits of splits made elsewhere, and the examples in the docs.

use crate::support::*;

#[test]
fn an_audit_reports_each_kind_of_leak_and_the_clean_ids() {
    let site = Site::new();
    let of = |customer: &str, record| plus(record, json!({"customer": customer}));
    site.write("train.jsonl", jsonl(&[pages(0..10), vec![of("Acme", doc("t", "hello")), doc("blank", "")]].concat()));
    site.write("validation.jsonl", jsonl(&pages(20..22)));
    let leaks = vec![
        doc(0, words(0, 60)),
        doc("near", edited(&words(1, 60), [59])),
        of("acme", doc("same", "bye")),
        doc("seen", words(20, 60)),
    ];
    site.write("test.jsonl", jsonl(&[leaks, pages(30..33), vec![doc("blank", " ")]].concat()));

    let line = "audit --train train.jsonl --validation validation.jsonl --test test.jsonl --group-by customer --clean-ids clean.txt";
    let audit = site.run(&format!("{line} --json")).exits(1).json();
    let found: Vec<_> = audit["leaks"].as_array().unwrap().iter().filter(|leaks| leaks["documents"] == 1).collect();
    assert_eq!(
        [column(found.clone(), "from"), column(found, "kind")],
        ["train train train validation", "exact near group:customer exact"]
    );
    assert_eq!((&audit["testAffectedShare"], site.read("clean.txt").as_str()), (&json!(0.5), "30\n31\n32\nblank\n"));
    site.run(line).says("Jaccard 0.96").says("acme");
    site.run("audit --train train.jsonl --test validation.jsonl").exits(0).says("No leak");
    site.run("audit --train train.jsonl --test -").exits(2).says("nothing was checked");
    assert!(!site.path("store").exists());
}
