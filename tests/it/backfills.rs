//! The steps of a backfill, with a few lines here in the place of Spark.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder as Parquet;

use crate::support::*;

const END: [u8; 12] = [0; 12];

struct Job<'a> {
    site: &'a Site,
    readers: u64,
    parts: usize,
}

impl<'a> Job<'a> {
    /// Plans a job in `work`, and runs its readers.
    #[track_caller]
    fn read(site: &'a Site, arguments: &str) -> Self {
        let layout = site.json(&format!("backfill plan work {arguments} --out out"));
        let [readers, parts] = ["readers", "parts"].map(|field| layout[field].as_u64().unwrap());
        (0..readers).for_each(|reader| _ = site.run(&format!("backfill keys work {reader}")).exits(0));
        Self { site, readers, parts: parts as usize }
    }

    /// Each record's frame, by number.
    fn frames(&self) -> BTreeMap<i64, Vec<u8>> {
        let mut frames = BTreeMap::new();
        for reader in 0..self.readers {
            let mut rest = std::fs::read(self.site.path(&format!("work/keys/{reader}/records"))).unwrap();
            while rest != END {
                let length = u32::from_le_bytes(rest[8..12].try_into().unwrap()) as usize;
                let number = i64::from_le_bytes(rest[..8].try_into().unwrap());
                frames.insert(number, rest.drain(..12 + length).collect());
            }
        }
        frames
    }

    /// The least number in each record's component.
    fn components(&self) -> BTreeMap<i64, i64> {
        let mut keys = BTreeMap::<i64, (Vec<i64>, bool)>::new();
        let mut weak_keys = BTreeMap::<i64, Vec<i64>>::new();
        for reader in 0..self.readers {
            let file = File::open(self.site.path(&format!("work/keys/{reader}/links.parquet"))).unwrap();
            for batch in Parquet::try_new(file).unwrap().build().unwrap().map(Result::unwrap) {
                let number = |name: &str, row| batch[name].as_primitive::<Int64Type>().value(row);
                for row in 0..batch.num_rows() {
                    if batch["weak"].as_boolean().value(row) {
                        weak_keys.entry(number("key", row)).or_default().push(number("record", row));
                        continue;
                    }
                    let (records, binds) = keys.entry(number("key", row)).or_default();
                    records.push(number("record", row));
                    *binds |= batch["binds"].as_boolean().value(row);
                }
            }
        }
        let mut least: BTreeMap<_, _> = self.frames().into_keys().map(|number| (number, number)).collect();
        let bound =
            keys.into_values().filter(|(records, binds)| *binds && records.iter().any(|record| *record != records[0]));
        let bound: Vec<_> = bound.map(|(records, _)| records).collect();
        let has_relative = BTreeSet::from_iter(bound.concat());
        for records in weak_keys.values_mut() {
            records.retain(|record| has_relative.contains(record));
        }
        for records in bound.iter().chain(weak_keys.values()).filter(|records| records.len() > 1) {
            let joined: BTreeSet<_> = records.iter().map(|record| least[record]).collect();
            least.values_mut().filter(|own| joined.contains(own)).for_each(|own| *own = *joined.first().unwrap());
        }
        least
    }

    /// Each part's input. Components are dealt round, so records meet only if their keys ask for it or by chance.
    fn inputs(&self) -> Vec<Vec<u8>> {
        let (components, mut inputs) = (self.components(), vec![Vec::new(); self.parts]);
        let roots = Vec::from_iter(BTreeSet::from_iter(components.values().copied()));
        for (number, frame) in self.frames() {
            inputs[roots.binary_search(&components[&number]).unwrap() % self.parts].extend(frame);
        }
        inputs.into_iter().map(|input| [input, END.into()].concat()).collect()
    }

    fn part(&self, part: usize, input: &[u8]) -> Ran {
        self.site.pipe(&format!("backfill part work {part}"), input)
    }

    fn run_parts(&self) -> &Self {
        self.inputs().iter().enumerate().for_each(|(part, input)| _ = self.part(part, input).exits(0));
        self
    }

    fn write(&self) -> &Self {
        self.site.run("backfill decide work").exits(0);
        (0..self.parts).for_each(|part| _ = self.site.run(&format!("backfill write work {part}")).exits(0));
        self
    }

    fn merge(&self) -> Ran {
        self.site.run("backfill merge work --json")
    }

    #[track_caller]
    fn is_blocked(&self, reason: &str) {
        assert_eq!(self.merge().exits(1).says(reason).json()["manifest"]["state"], "BLOCKED");
        assert!(!self.site.path("out").exists());
    }
}

fn sorted(values: Vec<Value>) -> Vec<String> {
    let mut lines: Vec<_> = values.iter().map(Value::to_string).collect();
    lines.sort();
    lines
}

/// Holds a backfill to all that `run` gives on the same files, and returns its members.
#[track_caller]
fn same_as_run(site: &Site, arguments: &str, backfill_only: &str, exit: i32) -> Vec<Value> {
    let merged =
        Job::read(site, &format!("{arguments} {backfill_only}")).run_parts().write().merge().exits(exit).json();
    let alone = site.run(&format!("run {arguments} --data store --name s --out alone --json")).exits(exit).json();
    assert_eq!(merged["ingest"], alone["ingest"]);
    for field in ["state", "candidatesDigest", "membersDigest", "counts", "metrics", "plan", "evals", "benchmarkFence"]
    {
        assert_eq!(merged["manifest"][field], alone["manifest"][field], "{field}");
    }
    let listing: Vec<u8> =
        site.files("out/members").values().flat_map(|file| zstd::decode_all(&file[..]).unwrap()).collect();
    let members = parse_lines(str::from_utf8(&listing).unwrap());
    assert_eq!(sorted(members.clone()), sorted(site.run("snapshot members s").lines()));
    for split in ["train", "validation", "test"] {
        assert_eq!(sorted(site.exported("out", split)), sorted(site.exported("alone", split)), "{split}");
    }
    site.run("snapshot verify --export out").exits(0);
    members
}

fn site_with(records: &[Value]) -> Site {
    let site = Site::new();
    site.write("in.jsonl", jsonl(records));
    site
}

#[test]
fn every_kind_of_relative_meets_in_one_part_and_the_result_is_that_of_run() {
    let site = Site::new();
    site.add_eval("quiz --access public", &benchmark(0..10));
    site.run("eval pack --out p").exits(0);
    let child =
        |seed, parent: &str| plus(doc(format!("child-{seed}"), words(seed, 60)), json!({"derivedFrom": parent}));
    let with = |id, text: &str, more| plus(doc(id, text), more);
    let (leak, title) = (doc("leak", planted(&question(1))), words(500, 9));
    let leak_key = string(&site.check(std::slice::from_ref(&leak))[0]["key"]);
    let related = vec![
        leak,
        child(300, "leak"),
        child(301, &leak_key),
        child(302, "child-300"),
        child(303, "7"),
        child(304, "eval:quiz/q2"),
        doc("copy-of-a-translation", words(304, 60)),
        child(305, "missing"),
        with("title", &title, json!({"profile": "short"})),
        with("retitled", &format!("{title}s"), json!({"profile": "short"})),
        with("log", &edited(&words(8, 60), [59]), json!({"profile": "log"})),
        doc("tiny", "Hi"),
        doc("tiny-copy", "HI"),
        doc("empty", ""),
        doc("empty", ""),
        doc("blank", " "),
        with("site-a", &words(306, 60), json!({"url": "http://a.example.com/1"})),
        with("site-b", &words(307, 60), json!({"url": "http://b.example.com/2"})),
    ];
    let chain = (0..12).map(|number| doc(format!("link-{number}"), link(1, number * 5 % 12)));
    let records: Vec<_> = related.into_iter().chain(chain).chain(pages(0..60)).collect();
    for file in 0..3 {
        site.write(&format!("in/{file}.jsonl"), jsonl(&Vec::from_iter(records.iter().skip(file).step_by(3).cloned())));
    }
    let members =
        same_as_run(&site, "in --group-by domain:url --split 60/20/20 --with-cluster", "--pack p --parts 23", 0);
    assert_eq!(["quarantined", "withheld"].map(|state| count(&members, "state", state)), [6, 3]);
    let size = |id: &str| members.iter().find(|member| member["id"] == id).unwrap()["duplicateClusterSize"].clone();
    assert_eq!(["link-0", "title", "log", "tiny"].map(size), [12, 2, 2, 2]);
}

#[test]
fn records_keep_their_ids_and_keys_in_every_format_and_rejections_are_reported() {
    let (site, text) = (Site::new(), |seed| words(seed, 40));
    let bare = |seeds: std::ops::Range<u64>| Vec::from_iter(seeds.map(|seed| json!({"text": text(seed)})));
    site.write("seed.jsonl", jsonl(&bare(0..3)));
    site.run("run seed.jsonl --split 1/0/0 --format parquet --out seed").exits(0);
    site.write("in/table.parquet", site.files("seed/data").values().next().unwrap());
    site.write("in/a/lines.jsonl", format!("\u{feff}{}\r\n\n{{broken\n{}", bare(3..4)[0], jsonl(&bare(2..90))));
    site.write("in/b/lines.jsonl.zst", zstd::encode_all(jsonl(&bare(90..93)).as_bytes(), 1).unwrap());
    site.write("in/array.json", format!("{:#}", json!(bare(92..95))));
    site.write(
        "in/sheet.csv",
        [format!("text;n\n{};1\ntoo;many;cells\n", text(95)).as_bytes(), b"caf\xe9;2\n"].concat(),
    );
    site.write("in/notes/one.md", text(95));
    site.write("in/main.rs", "fn main() { let answer = 6 * 7; println!(\"{answer}\"); }");
    site.write("in/page.html", format!("<html><body><article><p>{}</p></article></body></html>", text(96)));
    let head = "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://example.com/\r\nContent-Type: text/plain";
    site.write("in/crawl.wet", format!("{head}\r\nContent-Length: {}\r\n\r\n{}\r\n\r\n", text(97).len(), text(97)));
    site.write("in/picture.png", "skipped");

    // The flag suits the sheet, and the other files are ASCII or have a byte order mark.
    let members = same_as_run(&site, "in --source web --encoding windows-1252", "--parts 3 --rejects rejects.jsonl", 1);
    let ids = column(&members, "id");
    assert!(["lines.jsonl:91", "table.parquet:3", "sheet.csv:3", "in/notes/one.md"].iter().all(|id| ids.contains(id)));
    let rejects = parse_lines(&site.read("rejects.jsonl"));
    assert_eq!(column(&rejects, "input"), "in/a/lines.jsonl in/sheet.csv");
    assert_eq!((&rejects[0]["row"], &rejects[0]["record"]), (&json!(3), &json!("{broken")));
}

#[test]
fn a_split_by_time_is_that_of_run() {
    let dated =
        |seed: u64| plus(doc(seed, words(seed % 20, 60)), json!({"timestamp": format!("202{}-06-01", seed % 3)}));
    let site = site_with(&Vec::from_iter((0..30).map(dated)));
    let members = same_as_run(&site, "in.jsonl --cutoffs 2021-01-01,2022-01-01", "--parts 3", 0);
    assert_eq!(count(&members, "reason", "other-window"), 10);
}

#[test]
fn a_shared_id_or_an_empty_text_joins_nothing() {
    let namesakes = (0..4).map(|seed| doc("same", words(seed, 60)));
    let site = site_with(&Vec::from_iter(namesakes.chain((0..4).map(|id| doc(id, "")))));
    assert_eq!(BTreeSet::from_iter(Job::read(&site, "in.jsonl").components().into_values()).len(), 8);
}

#[test]
fn shares_hold_over_many_small_parts_whose_shards_all_have_the_same_columns() {
    let fields = [json!({"n": 1, "m": {"a": 1}}), json!({"n": "one", "m": {"b": [0.5]}}), json!({"m": null})];
    let varied = |(page, at): (Value, usize)| plus(page, fields.get(at).cloned().unwrap_or(json!({})));
    let site = site_with(&Vec::from_iter(pages(0..40).into_iter().zip(0..).map(varied)));
    let merged = Job::read(&site, "in.jsonl --parts 20 --format parquet").run_parts().write().merge().exits(0).json();
    let splits = &merged["manifest"]["counts"]["splits"];
    assert_eq!(["train", "validation", "test"].map(|split| &splits[split]["documents"]), [36, 2, 2]);
    assert_eq!(merged["largestPart"], 2);

    site.run("run in.jsonl --format parquet --out alone").exits(0);
    let schemas = |folder: &str| {
        let shards = site.files(&format!("{folder}/data")).into_values();
        BTreeSet::from_iter(
            shards.map(|shard| Parquet::try_new(bytes::Bytes::from(shard)).unwrap().schema().to_string()),
        )
    };
    assert_eq!(schemas("out"), schemas("alone"));
    assert_eq!(site.read("out/README.md").lines().nth(2), site.read("alone/README.md").lines().nth(2));
    assert!(site.path("out/data/test-00001-of-00002.parquet").exists());
}

#[test]
fn limits_are_judged_on_the_whole_job_which_can_be_taken_up_with_others() {
    let orphan = plus(doc("orphan", words(99, 60)), json!({"synthetic": true}));
    let site = site_with(&[pages(0..24), vec![orphan]].concat());
    // That is 4% of the job, and 20% of its part.
    Job::read(&site, "in.jsonl --parts 5 --limit maxUnknownProvenanceRate=0.03")
        .run_parts()
        .is_blocked("0.0400 is over");
    site.run("backfill write work 0").exits(2).says("has not passed");
    Job::read(&site, "in.jsonl --parts 5").write().merge().exits(0);
    site.run("backfill plan work in.jsonl --parts 6 --out other").exits(2).says("another job");
}

#[test]
fn a_task_that_failed_or_is_missing_blocks_the_job_until_it_is_run_again() {
    let site = site_with(&pages(0..20));
    let job = Job::read(&site, "in.jsonl --parts 2");
    let inputs = job.inputs();
    job.part(0, &inputs[0]).exits(0);
    job.is_blocked("1 of 2 `part` tasks did not finish");
    // A feeder that is killed between two records leaves its part with a clean end of file.
    job.part(1, inputs[1].strip_suffix(&END).unwrap()).exits(2);
    job.is_blocked("`part` task 1 failed: the part's input: it is cut short");
    job.part(1, &inputs[1]).exits(0);
    job.is_blocked("2 of 2 `write` tasks");
    job.write();
    site.write("work/write/1/members", "");
    job.is_blocked("missing or cut short");
    std::fs::remove_dir_all(site.path("work/write/1")).unwrap();
    assert_eq!(job.write().merge().exits(0).json()["manifest"]["counts"]["kept"], 20);
}

#[test]
fn attempts_that_race_leave_one_result() {
    let site = site_with(&pages(0..200));
    let job = Job::read(&site, "in.jsonl");
    let input = job.inputs().remove(0);
    let thrice = |attempt: &(dyn Fn() -> Ran + Sync)| {
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| attempt().exits(0))));
    };
    thrice(&|| job.part(0, &input));
    site.run("backfill decide work").exits(0);
    thrice(&|| site.run("backfill write work 0"));
    job.merge().exits(0);
    assert_eq!(sorted(site.exported("out", "")), sorted(pages(0..200)));
    assert!(site.files("work").keys().all(|name| !name.contains(".attempt")));
}

#[test]
fn records_that_are_lost_repeated_or_parted_from_their_copies_block_the_job() {
    for (routes, reason) in [
        ([&[0, 1][..], &[]], "The 2 records that the parts got are not the 3"),
        ([&[0, 1], &[1]], "The 3 records that the parts got are not the 3"),
        ([&[0, 2], &[1]], "1 clusters cross splits"),
    ] {
        let site = site_with(&[doc("a", words(1, 60)), doc("b", words(1, 60)), doc("c", "")]);
        let job = Job::read(&site, "in.jsonl --parts 2 --split 1/1");
        let frames = job.frames();
        job.part(0, &[&frames[&1][..], &frames[&0], &END].concat()).exits(2).says("out of order");
        for (part, numbers) in routes.into_iter().enumerate() {
            let input: Vec<u8> = numbers.iter().flat_map(|number| frames[number].clone()).chain(END).collect();
            job.part(part, &input).exits(0);
        }
        job.is_blocked(reason);
    }
}

#[test]
fn a_file_that_is_unreadable_or_has_changed_blocks_the_job() {
    let site = site_with(&pages(0..5));
    let packed = zstd::encode_all(jsonl(&pages(5..50)).as_bytes(), 1).unwrap();
    site.write("cut.jsonl.zst", &packed[..packed.len() / 2]);
    site.json("backfill plan work in.jsonl cut.jsonl.zst --out out");
    site.run("backfill keys work 0").exits(2).says("cut.jsonl.zst");
    Job { site: &site, readers: 1, parts: 1 }.is_blocked("`keys` task 0 failed: cut.jsonl.zst");

    site.json("backfill plan second in.jsonl --out out");
    site.write("in.jsonl", jsonl(&pages(0..6)));
    site.run("backfill keys second 0").exits(2).says("has changed since the job was planned");
}

#[test]
fn mistakes_are_found_before_any_part_runs() {
    let site = site_with(&pages(0..5));
    site.policy("strict", json!({"benchmarkFence": 3}));
    site.run("backfill plan work in.jsonl --out out --policy strict.json").exits(2).says("benchmarkFence");
    site.run("backfill plan work - --out out").exits(2).says("cannot read a pipe");
    site.run("backfill plan work in.jsonl --out work/out").exits(2).says("overlap");
    site.run("backfill plan work in.jsonl --out out --split half").exits(2).says("90/5/5");
    site.run("backfill keys work 0").exits(2).says("holds no plan");
    site.write("mine/notes", "");
    site.run("backfill plan mine in.jsonl --out out").exits(2).says("holds other files");
    Job::read(&site, "in.jsonl --group-by auther").is_blocked("--group-by auther; check its spelling");
    site.run("backfill keys work 1").exits(2).says("from 0 to 0");
}

#[test]
fn prompts_urls_and_mirrors_are_judged_as_in_one_store() {
    let mut records = Vec::new();
    for seed in 0..12 {
        let question = words(seed, 20);
        records.extend([
            json!({"question": question, "answer": words(100 + seed, 60)}),
            json!({"instruction": "Solve this.", "input": question, "output": words(200 + seed, 60)}),
            plus(
                doc(format!("crawl-{seed}"), words(300 + seed, 80)),
                json!({"url": format!("https://a.example/{}", seed / 2)}),
            ),
        ]);
        for mirror in [1, 2] {
            records.push(doc(
                format!("{mirror}-{seed}"),
                format!("{} {}", words(900 + mirror, 40), words(400 + seed, 900)),
            ));
        }
    }
    let members = same_as_run(&site_with(&records), "in.jsonl --split 50/25/25", "--parts 5", 0);
    assert_eq!(count(&members, "state", "duplicate"), 12);
    assert!(members.iter().all(|member| member["duplicateClusterSize"] == 2));
}

#[test]
fn column_types_and_pythons_json_survive_a_backfill() {
    use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
    const PNG: &[u8] = b"\x89PNG";
    let texts = StringArray::from_iter_values((0..20).map(|seed| words(seed, 30)));
    let columns: [ArrayRef; 2] = [std::sync::Arc::new(texts), std::sync::Arc::new(BinaryArray::from(vec![PNG; 20]))];
    let batch = RecordBatch::try_from_iter(["text", "icon"].into_iter().zip(columns)).unwrap();
    let mut file = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    file.write(&batch).unwrap();
    let site = Site::new();
    site.write("in/a.parquet", file.into_inner().unwrap());
    site.write("in/b.jsonl", r#"{"text": "cut \ud83d", "icon": NaN}"#);
    Job::read(&site, "in --format parquet --parts 3").run_parts().write().merge().exits(0);
    let mut icons = Vec::new();
    for shard in site.files("out/data").into_values() {
        for batch in Parquet::try_new(bytes::Bytes::from(shard)).unwrap().build().unwrap().map(Result::unwrap) {
            icons.extend(batch["icon"].as_binary::<i32>().iter().map(|icon| icon == Some(PNG)));
        }
    }
    assert_eq!((icons.len(), icons.iter().filter(|&&is_png| is_png).count()), (21, 20));
}
