//! Exports, and checking them.

use crate::support::*;

fn frozen(records: &[Value]) -> Site {
    let site = Site::with(records);
    site.freeze("s --split 60/20/20");
    site
}

/// Rows whose keys and types differ in every way that they can.
fn motley() -> Vec<Value> {
    let extras = [
        json!({"meta": {"year": 2020, "tags": ["a"]}, "score": 1, "label": 1, "url": "u"}),
        json!({"meta": {"year": "unknown", "deep": {"x": [[1], []]}}, "score": 0.5, "label": "spam"}),
        json!({"meta": null, "label": [1, {"a": 2}], "nothing": null, "empty": {}, "we\"ird: #\u{85}é": true}),
        json!({"turns": [{"who": "a"}, {"said": "b"}], "big": 18_446_744_073_709_551_615u64, "seen": "2024-03-01 10:00:00"}),
    ];
    (0..40).map(|seed| plus(doc(seed, words(seed, 30) + "\n\"é\""), extras[seed as usize % 4].clone())).collect()
}

#[test]
fn every_original_field_comes_back_shuffled_the_same_way_each_time() {
    let (mut records, site) = (motley(), frozen(&motley()));
    site.json("snapshot export s --out out --shard-size 2KB");
    let mut exported = site.exported("out", "");
    assert!(site.path("out/data/test-00001-of-00002.jsonl.zst").exists());
    assert!(!site.exported("out", "train").is_sorted_by_key(|record| string(&record["id"]).parse::<u32>().unwrap()));
    exported.sort_by_key(|record| string(&record["id"]).parse::<u32>().unwrap());
    assert_eq!(exported, records);

    records.reverse();
    let other = frozen(&records);
    other.json("snapshot export s --out out --shard-size 2KB");
    assert_eq!(other.files("out/data"), site.files("out/data"));
}

#[test]
fn a_page_crawled_on_three_days_is_exported_with_its_clusters_size() {
    let site =
        frozen(&[1, 3, 2].map(|day| plus(doc("page", "same text"), json!({"timestamp": format!("2024-01-0{day}")}))));
    for format in ["jsonl", "parquet"] {
        site.json(&format!("snapshot export s --out {format} --format {format} --with-cluster"));
    }
    let exported = site.exported("jsonl", "");
    assert_eq!(
        (column(&exported, "timestamp"), column(&exported, "duplicateClusterSize")),
        ("2024-01-03".into(), "3".into())
    );
    site.json("run parquet/data --out again --with-cluster");
    assert_eq!(column(&site.exported("again", ""), "duplicateClusterSize"), "1");
}

#[test]
fn no_one_record_stops_a_stratified_freeze_or_an_export() {
    let wide = Value::from_iter((0..2500).map(|number| (format!("k{number}"), number)));
    let long = ["a", "b"].map(|end| "x".repeat(64) + end);
    let site = Site::with(&[
        plus(plus(doc(1, "one"), json!({"kind": long[0]})), wide),
        plus(doc(2, "two"), json!({"kind": long[1]})),
    ]);
    let manifest = site.json("snapshot freeze s --stratify kind");
    let strata = manifest["stratification"]["values"].as_array().unwrap();
    assert!(strata.len() == 2 && strata.iter().all(|stratum| string(&stratum["value"]).chars().count() == 64));
    site.run("snapshot export s --out out").exits(0).says("--format parquet");
    assert!(site.exported("out", "").iter().any(|record| record["k2499"] == 2499));
}

#[test]
fn an_export_never_overwrites_files() {
    let site = frozen(&pages(0..5));
    site.write("mine/README.md", "mine");
    for out in ["mine", "mine/README.md"] {
        site.run(&format!("snapshot export s --out {out}")).exits(2).says("not an empty folder");
    }
    assert_eq!(site.files("mine").into_values().collect::<Vec<_>>(), [b"mine"]);
}

#[test]
fn an_empty_folder_is_filled_and_not_replaced() {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let site = frozen(&pages(0..5));
    std::fs::DirBuilder::new().mode(0o700).create(site.path("out")).unwrap();
    let identity = || site.path("out").metadata().map(|folder| (folder.ino(), folder.mode())).unwrap();
    let before = identity();
    site.json("snapshot export s --out out");
    assert_eq!(identity(), before);
    assert_eq!(std::fs::read_dir(site.path("out")).unwrap().count(), 3);
    site.run("snapshot verify s --export out").exits(0);
}

#[test]
#[ignore = "needs `unshare` and `mount`"]
fn a_mount_point_takes_an_export_and_a_read_only_one_is_refused_at_once() {
    let site = Site::new();
    site.write("in.jsonl", jsonl(&pages(0..5)));
    let script = "mkdir out && mount -t tmpfs -o ro none out && ! dedupd run in.jsonl --out out && test ! -e store \
        && mount -o remount,rw out && mkdir out/lost+found && dedupd run in.jsonl --out out && dedupd snapshot verify --export out";
    finish(&mut site.script("unshare --mount --map-root-user", script), b"").exits(0).says("ead-only");
}

#[test]
fn verify_fails_on_each_kind_of_tampering_with_an_export() {
    const SHARD: &str = "out/data/train-00000-of-00001.jsonl.zst";
    let site = frozen(&pages(0..10));
    let forge = || {
        let mut manifest: Value = serde_json::from_str(&site.read("out/manifest.json")).unwrap();
        let test = manifest["files"][2].clone();
        std::fs::copy(site.path("out").join(string(&test["path"])), site.path(SHARD)).unwrap();
        manifest["files"][0] = plus(test, json!({"path": SHARD[4..]}));
        site.write("out/manifest.json", manifest.to_string());
        site.run("snapshot verify --export out").exits(0);
    };
    let tamperings: [(&dyn Fn(), &str); 5] = [
        (&|| site.write(SHARD, "other"), "has changed"),
        (&|| std::fs::remove_file(site.path(SHARD)).unwrap(), "is missing"),
        (&|| site.write("out/data/train-extra.jsonl", "{}"), "is not in the manifest"),
        (&|| site.write("out/README.md", "---"), "README.md has changed"),
        (&forge, "not one that this snapshot was exported with"),
    ];
    for (tamper, fault) in tamperings {
        site.json("snapshot export s --out out");
        site.run("snapshot verify s --export out").exits(0);
        tamper();
        site.run("snapshot verify s --export out").exits(1).says(fault);
        std::fs::remove_dir_all(site.path("out")).unwrap();
    }
}

#[test]
#[ignore = "needs DEDUPD_TEST_PYTHON, a Python that has `datasets`"]
fn hugging_face_datasets_loads_rows_whose_metadata_differ() {
    const LOAD: &str = "import datasets, json, sys\n\
                        for name, split in datasets.load_dataset(sys.argv[1]).items():\n    \
                        for row in split: print(json.dumps({'split': name, 'row': row}))";
    /// A missing field is loaded as null.
    fn without_nulls(value: &Value) -> Value {
        match value {
            Value::Object(fields) => {
                fields.iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k.clone(), without_nulls(v))).collect()
            }
            Value::Array(items) => items.iter().map(without_nulls).collect(),
            Value::Number(number) => number.as_f64().into(),
            other => other.clone(),
        }
    }
    let (records, site) = (motley(), frozen(&motley()));
    let members = site.members("s");
    for format in ["jsonl", "parquet"] {
        site.json(&format!("snapshot export s --out {format} --format {format} --shard-size 1KB"));
        let mut python = std::process::Command::new(std::env::var("DEDUPD_TEST_PYTHON").unwrap());
        python.args(["-c", LOAD]).arg(site.path(format)).env("HF_HOME", site.path("cache"));
        let output = python.envs([("HF_HUB_OFFLINE", "1"), ("HF_HUB_DISABLE_TELEMETRY", "1")]).output().unwrap();
        let loaded = parse_lines(str::from_utf8(&output.stdout).unwrap());
        assert_eq!(loaded.len(), 40, "{format}: {}", String::from_utf8_lossy(&output.stderr));
        for loaded in loaded {
            let id = string(&loaded["row"]["id"]);
            assert_eq!(loaded["split"], members[&id]["split"]);
            assert_eq!(
                without_nulls(&loaded["row"]),
                without_nulls(&records[id.parse::<usize>().unwrap()]),
                "{format}"
            );
        }
    }
}

#[test]
fn the_draft_of_a_killed_export_is_removed_by_the_next() {
    let site = Site::with(&pages(0..5));
    site.freeze("s");
    let mut export =
        site.command("snapshot export s --out exports/out").env("FAILPOINTS", "mid-export=pause").spawn().unwrap();
    let folders = || {
        walkdir::WalkDir::new(site.path("exports"))
            .min_depth(2)
            .max_depth(2)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_name() == "data")
            .count()
    };
    eventually(|| folders() == 1);
    export.kill().and_then(|()| export.wait()).unwrap();
    site.json("snapshot export s --out exports/out");
    assert!(folders() == 1 && site.path("exports/out").exists());
}
