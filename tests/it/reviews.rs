//! Samples, labels, the rates that follow from them, and reports.

use crate::support::*;

const LEGAL: &str = "Permission is granted under these terms and conditions, without warranty or liability.";

/// For each stratum, pages with a copy that is dropped and a near miss that is kept.
pub fn corpus(each: u64) -> Vec<Value> {
    let kinds = [
        ("general", 100, "", json!({"language": "en"})),
        ("legal", 100, LEGAL, json!({"language": "en"})),
        ("short", 45, "", json!({"language": "en"})),
        ("minority-language", 100, "", json!({"language": "cy"})),
        (
            "code-license",
            100,
            "// Copyright. Licensed under the Apache License.\n",
            json!({"language": "en", "profile": "code", "ext": "rs"}),
        ),
    ];
    let mut records: Vec<_> =
        (0..100 * each).map(|seed| plus(doc(seed, words(seed, 60)), json!({"language": "en"}))).collect();
    for ((kind, length, start, fields), base) in kinds.into_iter().zip((1..).map(|kind| kind * 100_000)) {
        for seed in base..base + each {
            let (text, last) = (words(seed, length), length - 1);
            let far = if length < 50 { edited(&text, [20, last]) } else { edited(&text, [20, 45, 70]) };
            for (variant, text, quality) in
                [("page", text.clone(), 2), ("copy", edited(&text, [last]), 1), ("far", far, 0)]
            {
                records.push(plus(
                    plus(doc(format!("{kind}/{variant}/{seed}"), format!("{start} {text}")), fields.clone()),
                    json!({"quality": quality}),
                ));
            }
        }
    }
    records
}

fn pairs(sample: &Value) -> &Vec<Value> {
    sample["pairs"].as_array().unwrap()
}

#[test]
fn a_sample_is_seeded_and_has_each_stratum_of_both_kinds() {
    let site = Site::with(&corpus(8));
    site.run("review sample").exits(2).says("snapshot freeze");
    let members = site.freeze("s");
    let sample = site.json("review sample --size 3 --seed 1");
    assert_eq!(sample, site.json("review sample s --size 3 --seed 1"));
    assert_ne!(sample["pairs"], site.json("review sample --size 3 --seed 2")["pairs"]);
    for pair in pairs(&sample) {
        let (id, other) = (string(&pair["id"]), string(&pair["otherId"]));
        assert_eq!(id.split('/').next().unwrap(), pair["stratum"], "{pair}");
        let state = if pair["kind"] == "removal" { "duplicate" } else { "kept" };
        assert_eq!((&members[&id]["state"], &members[&other]["state"]), (&json!(state), &json!("kept")));
    }
    let strata = sample["strata"].as_array().unwrap();
    assert_eq!(count(strata, "kind", "removal"), 5);
    assert!(
        strata.iter().filter(|row| row["kind"] == "removal").all(|row| row["population"] == 8 && row["sampled"] == 3)
    );
    assert!(count(strata, "kind", "near-miss") >= 4, "{strata:?}");
}

#[test]
fn only_peoples_labels_give_the_agreement_rate_and_the_estimates() {
    let site = Site::with(&corpus(8));
    site.freeze("s");
    let sample = site.json("review sample --size 4");
    // Every removal of legal text is called wrong, and every other decision right.
    let label =
        |pair: &Value| if pair["kind"] == "removal" && pair["stratum"] != "legal" { "duplicate" } else { "distinct" };
    let labels =
        jsonl(&Vec::from_iter(pairs(&sample).iter().map(|pair| json!({"pair": pair["pair"], "label": label(pair)}))));
    site.pipe("review import -", &labels).exits(2).says("--by");
    site.pipe("review import - --by model --name judge", &labels).exits(0);
    assert_eq!(site.json("snapshot show s")["metrics"]["reviewAgreementRate"], Value::Null);
    assert_eq!(site.json("review show")[0]["falseRemovalRate"], Value::Null);

    site.pipe("review import - --by person", labels.clone() + r#"{"pair": "p0123456789abcdef", "label": "agree"}"#)
        .exits(2)
        .says("no sampled pair");
    site.pipe("review import - --by person", labels.replacen("distinct", "maybe", 1)).exits(2).says("must be agree");
    assert_eq!(site.json("review show")[0]["labelledByPeople"], 0);
    site.pipe("review import - --by person", &labels).exits(0);
    let (rates, all) = (site.json("review show")[0].clone(), pairs(&sample).len() as f64);
    assert_eq!(site.json("snapshot freeze later")["metrics"]["reviewAgreementRate"], (all - 4.0) / all);
    let [low, rate, high] = ["low", "rate", "high"].map(|end| rates["falseRemovalRate"][end].as_f64().unwrap());
    assert!(low > 0.05 && (rate - 0.2).abs() < 1e-9 && high < 0.45, "{rates}");
    assert!(rates["missRate"]["rate"] == 0.0 && rates["missRate"]["high"].as_f64().unwrap() > 0.1);
}

#[test]
fn a_spreadsheet_of_pairs_holds_no_formula_and_comes_back_as_people_save_it() {
    let starts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "plain\";=1"];
    let record = |(start, seed): (&str, u64)| {
        [
            doc(start, format!("{start} {}", words(seed, 80))),
            doc(format!("{start}2"), format!("{start} {} end", words(seed, 80))),
        ]
    };
    let site = Site::with(&starts.into_iter().zip(0..).flat_map(record).collect::<Vec<_>>());
    site.freeze("s");
    site.json("review sample --out pairs.csv");
    site.run("review sample --out pairs.csv").exits(2).says("exists");
    let rows: Vec<_> =
        csv::Reader::from_path(site.path("pairs.csv")).unwrap().into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), starts.len());
    assert!(rows.iter().flatten().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])));
    assert_eq!(site.json("review import pairs.csv --by person")["blank"], starts.len());

    let lines: String = rows
        .iter()
        .zip(["Agree", " DISAGREE ", ""].iter().cycle())
        .map(|(row, label)| format!("{};{label}\r\n;\r\n", &row[0]))
        .collect();
    let saved: Vec<u8> =
        format!("\u{feff}My labels\r\n\r\nPair;Label\r\n{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    site.write("saved.csv", saved);
    assert_eq!(site.json("review import saved.csv --by person")["rates"][0]["agreementRate"], 0.6);
}

#[test]
fn a_pair_is_not_shown_once_a_set_is_found_in_it_or_it_is_deleted() {
    let texts = [planted(&question(0)), words(1, 100), words(2, 100)];
    let site = Site::with(
        &texts
            .iter()
            .zip(0..)
            .flat_map(|(text, id)| [doc(id, text), doc(id + 10, format!("{text} end"))])
            .collect::<Vec<_>>(),
    );
    site.freeze("s");
    assert_eq!(pairs(&site.json("review sample")).len(), 3);
    {
        let _daemon = site.serve_with_faults("mid-scan=pause");
        site.add_eval("quiz --no-wait", &benchmark(0..1));
        site.run("review sample --out early.jsonl").exits(1).says("unfinished");
    }
    site.run("eval wait").exits(0);
    site.json("delete 1");
    site.json("review sample --out pairs.jsonl");
    let written = parse_lines(&site.read("pairs.jsonl"));
    assert!(written.len() == 1 && string(&written[0]["text"]).starts_with(&texts[2]));
}

#[test]
fn a_report_has_every_section_and_no_text_and_needs_nothing_else() {
    let site = Site::new();
    let mut records = corpus(3);
    records.extend([
        doc("leak", planted(&question(0))),
        plus(doc("odd", words(77, 60)), json!({"source": "<script>alert(1)</script>"})),
    ]);
    site.write("in.jsonl", jsonl(&records));
    site.write("quiz.jsonl", jsonl(&benchmark(0..2)));
    site.run("run in.jsonl --eval quiz.jsonl --stratify language --name s --data store --out out")
        .exits(0)
        .says("out/report.html");
    site.run("snapshot verify s --export out").exits(0);
    let statistics = site.json("report s --out page.html")["statistics"].clone();
    let page = site.read("page.html");
    assert_eq!(page, site.read("out/report.html"));
    for part in [
        "READY",
        "documents and tokens went",
        "Cluster sizes",
        "threshold 0.8",
        "by language",
        "by source",
        "Target %",
        "quiz@1",
        "Split conflicts",
        "&lt;script&gt;",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<script") && !page.contains("src=") && !page.contains("://"));
    assert!(records.iter().all(|record| !page.contains(&excerpt(&string(&record["text"]), 20..22))));

    let total =
        |rows: &Value| rows.as_array().unwrap().iter().map(|row| row["documents"].as_u64().unwrap()).sum::<u64>();
    assert_eq!(
        ["fates", "clusterSizes", "bySource", "byLength"].map(|table| total(&statistics[table])),
        [records.len() as u64; 4]
    );
    let bins: Vec<_> =
        statistics["similarity"][0]["bins"].as_array().unwrap().iter().map(|bin| bin.as_u64().unwrap()).collect();
    // The twelve pages and their copies are above the threshold, and most of the far ones are found below it.
    assert!(bins[15..].iter().sum::<u64>() == 24 && bins[..15].iter().sum::<u64>() >= 8, "{bins:?}");

    site.add_eval("late", &benchmark(5..6));
    site.json("report s --out page.html");
    assert!(site.read("page.html").contains("STALE"));
}
