//! Results on public benchmarks and format samples. `docs/development.md` says what the folder holds.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

fn site() -> Site {
    let site = Site::new();
    std::os::unix::fs::symlink(std::env::var("DEDUPD_TEST_DATA").unwrap(), site.path("data")).unwrap();
    site
}

fn rows(site: &Site, name: &str) -> Vec<Value> {
    let bytes = zstd::decode_all(std::fs::File::open(site.path(&format!("data/{name}.jsonl.zst"))).unwrap()).unwrap();
    parse_lines(str::from_utf8(&bytes).unwrap())
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn every_format_sample_gives_its_records() {
    let expected = "\
        1 warc/example-bad-non-chunked.warc.gz|1 warc/example-iana.org-chunked.warc|1 warc/example-resource.warc.gz|\
        1 warc/example-wget-bad-target-uri.warc.gz|1 warc/example.warc|1 warc/example.warc.gz|1 warc/whirlwind.warc|\
        1 warc/whirlwind.warc.gz|0 warc/whirlwind.warc.wat.gz|1 warc/whirlwind.warc.wet|1 warc/whirlwind.warc.wet.gz|\
        2 parquet/alltypes_plain.snappy.parquet --text-field date_string_col|12 parquet/binary.parquet --text-field foo|\
        513 parquet/concatenated_gzip_members.parquet --text-field long_col|5 parquet/datapage_v2.snappy.parquet --text-field a|\
        14 parquet/data_index_bloom_encoding_stats.parquet --text-field String|3 parquet/list_columns.parquet --text-field utf8_list|\
        1000 parquet/delta_length_byte_array.parquet --text-field FRUIT|4 parquet/lz4_raw_compressed.parquet --text-field c1|\
        8 parquet/nulls.snappy.parquet --text-field b_struct|50 sft/alpaca_en_demo.json|50 sft/alpaca_zh_demo.json|\
        10 sft/dpo_en_demo.json|20 sft/glaive_toolcall_en_demo.json|10 sft/kto_en_demo.json|20 sft/v1_sft_demo.jsonl|\
        2 dolma/documents/000.json.gz|2 dolma/attributes/duplicate_paragraphs/000.json.gz --text-field id|\
        5 compressed/contaminated_mixed.jsonl|5 compressed/contaminated_mixed.jsonl.bz2|5 compressed/contaminated_mixed.jsonl.gz|\
        5 compressed/contaminated_mixed.jsonl.xz|5 compressed/contaminated_mixed.jsonl.zst|4 compressed/question_answer_reference.jsonl|\
        164 benchmarks/HumanEval.jsonl.gz|126 benchmarks/mmlu_formal_logic_test.csv|30 made/c4_shape.json.gz|\
        100 made/chat_nested.parquet|30 made/fineweb_shape.parquet|30 made/pile_long31.jsonl.zst|30 made/pile_two_frames.jsonl.zst";
    let site = site();
    for (records, file) in expected.split('|').map(|line| line.split_once(' ').unwrap()) {
        let summary = site.json(&format!("ingest data/formats/{file}"));
        assert_eq!(string(&summary["read"]), records, "{file}");
        assert!(summary["empty"] == 0 || file.starts_with("parquet"), "{file}");
    }
    assert_eq!(site.files("data/formats").len(), expected.split('|').count() + 1, "a sample is not listed");
    site.run("ingest data/formats/benchmarks/mmlu_lfs-pointer.csv").exits(2).says("Git LFS pointer");
    assert_eq!(site.json("ingest data/formats/warc/example.warc")["skippedRecords"], 5);

    for (file, members) in [
        ("benchmarks/HumanEval.jsonl.gz", 164),
        ("benchmarks/mmlu_formal_logic_test.csv", 126),
        ("made/chat_nested.parquet", 100),
    ] {
        assert_eq!(site.json(&format!("eval add set{members} data/formats/{file}"))["members"], members);
        assert_eq!(
            count(&site.run(&format!("check data/formats/{file} --json")).lines(), "contamination", "contaminated"),
            members
        );
    }
}

/// The percentage of `items` that are found when each is planted between two passages of real text.
fn found(site: &Site, passages: &[String], items: impl IntoIterator<Item = String>) -> f64 {
    let page = |(number, item): (usize, String)| json!({"text": format!("{}\n{item}\n{}", passages[number % passages.len()], passages[(number + 1) % passages.len()])});
    let pages: Vec<_> = items.into_iter().enumerate().map(page).collect();
    100.0 * count(&site.check(&pages), "contamination", "contaminated") as f64 / pages.len() as f64
}

/// Each word is replaced with a chance of one in ten. In scripts without spaces, a word is `letters` characters.
fn reworded(text: &str, letters: Option<usize>, random: &mut fastrand::Rng) -> String {
    let characters: Vec<char> = text.chars().collect();
    let (pieces, glue): (Vec<String>, _) = match letters {
        Some(letters) => (characters.chunks(letters).map(String::from_iter).collect(), ""),
        None => (text.split_whitespace().map(String::from).collect(), " "),
    };
    pieces
        .into_iter()
        .map(|word| if random.u8(..10) == 0 { format!(" {} ", words(random.u64(..), 1)) } else { word })
        .collect::<Vec<_>>()
        .join(glue)
}

fn renumbered(text: &str, random: &mut fastrand::Rng) -> String {
    text.chars()
        .map(|c| c.to_digit(10).map_or(c, |digit| char::from_digit((digit + random.u32(1..10)) % 10, 10).unwrap()))
        .collect()
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn members_planted_in_real_text_are_found() {
    let mut short = Vec::new();
    let sets = ["gsm8k_test", "humaneval", "mgsm"].map(|set| (set, ""));
    for (set, language) in sets.into_iter().chain(["zh", "ja", "th"].map(|language| ("mgsm", language))) {
        let (site, mut random) = (site(), fastrand::Rng::with_seed(1));
        site.json(&format!("eval add set data/evals/{set}.jsonl.zst"));
        let passages: Vec<String> =
            rows(&site, "texts/spdx").iter().map(|row| string(&row["text"]).chars().take(1500).collect()).collect();
        let mut members = rows(&site, &format!("evals/{set}"));
        members.retain(|member| language.is_empty() || member["lang"] == language);
        let field = |member: &Value, names: [&str; 2]| string(names.iter().find_map(|name| member.get(name)).unwrap());
        let (question, answer) =
            (|member| field(member, ["question", "prompt"]), |member| field(member, ["answer", "canonical_solution"]));
        let letters = |member: &Value| {
            member["lang"]
                .as_str()
                .and_then(|language| [("zh", 2), ("ja", 2), ("th", 4)].into_iter().find(|pair| pair.0 == language))
                .map(|pair| pair.1)
        };

        let figures = [
            found(&site, &passages, members.iter().map(|member| question(member) + "\n" + &answer(member))),
            found(&site, &passages, members.iter().map(question)),
            found(
                &site,
                &passages,
                members.iter().map(|member| reworded(&question(member), letters(member), &mut random)),
            ),
            found(&site, &passages, members.iter().map(|member| renumbered(&question(member), &mut random))),
        ];
        println!("{set} {language}: verbatim, question alone, reworded, renumbered {figures:.1?}");
        short.extend(
            (figures[0] < 100.0 || figures[1] < 100.0 || figures[2] < 93.0 || figures[3] < 92.0)
                .then_some((set, language)),
        );
        assert_eq!(found(&site, &passages, vec![String::new(); passages.len()]), 0.0);
    }
    assert_eq!(short, []);
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn similar_benchmarks_are_not_flagged() {
    let site = site();
    for set in ["gsm8k_test", "humaneval", "mmlu_test"] {
        site.json(&format!("eval add {set} data/evals/{set}.jsonl.zst"));
    }
    let flags = |file: &str| {
        count(&site.run(&format!("check data/{file}.jsonl.zst --json")).lines(), "contamination", "contaminated")
    };
    let figures = ["evals/gsm8k_train", "evals/mbpp", "evals/mmlu_test"].map(flags);
    println!("flags on GSM8K train, MBPP and MMLU itself: {figures:?}");
    assert!(figures[0] <= 15 && figures[1] == 0 && figures[2] == 14_042);
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn citations_are_matched_as_well_as_the_docs_say() {
    for (file, least) in [("bib_stroke", 0.94), ("bib_haematology", 0.80)] {
        let site = site();
        site.json(&format!("ingest data/texts/{file}.jsonl.zst --profile short"));
        let members = site.freeze("s");
        let labels: Vec<_> = rows(&site, &format!("texts/{file}"))
            .iter()
            .map(|row| (string(&row["cluster"]), string(&members[&string(&row["id"])]["duplicateClusterId"])))
            .collect();
        let pairs = |same: fn(&(String, String), &(String, String)) -> bool| {
            (0..labels.len()).map(|a| labels[..a].iter().filter(|b| same(&labels[a], b)).count()).sum::<usize>() as f64
        };
        let f1 = 2.0 * pairs(|a, b| a == b) / (pairs(|a, b| a.0 == b.0) + pairs(|a, b| a.1 == b.1));
        assert!(f1 >= least, "{file}: {f1}");
    }
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn real_examples_are_dropped_exactly_when_they_repeat_and_no_prompt_is_on_two_sides() {
    for (file, bookkeeping, prompt) in [
        ("examples/p3", "", &["prompt"][..]),
        ("examples/llava_questions", "question_id", &["image", "text"]),
        ("examples/codealpaca", "id", &["instruction", "input"]),
        ("benchmarks/svamp", "ID idx", &["Body", "Question"]),
        ("benchmarks/squad", "id", &["context", "question"]),
    ] {
        let site = site();
        site.json(&format!("run data/{file}.jsonl.zst --out clean --members members.jsonl"));
        let mut kept = BTreeMap::<String, usize>::new();
        let mut splits = BTreeMap::<String, BTreeSet<String>>::new();
        for (row, member) in rows(&site, file).iter().zip(parse_lines(&site.read("members.jsonl"))) {
            let fields =
                row.as_object().unwrap().iter().filter(|(name, _)| !bookkeeping.split(' ').any(|own| own == *name));
            let content = Vec::from_iter(fields.map(|(_, value)| string(value).trim().to_owned()));
            *kept.entry(format!("{content:?}")).or_default() += usize::from(member["state"] == "kept");
            let asked = prompt.iter().map(|name| string(&row[name])).collect();
            splits.entry(asked).or_default().extend(member["split"].as_str().map(String::from));
        }
        assert!(kept.values().all(|&copies| copies == 1), "{file}");
        assert!(splits.values().all(|splits| splits.len() <= 1), "{file}");
    }
    let audit =
        "audit --train data/evals/gsm8k_train.jsonl.zst --test data/examples/gsm8k_train_alpaca.json.zst --json";
    assert_eq!(site().run(audit).exits(1).json()["testAffected"], 7473);
}
