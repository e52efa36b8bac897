//! Files as people have them.

use std::io::Write;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn wet(url: &str, text: &str) -> String {
    let fields = "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Date: 2024-01-01T00:00:00Z\r\nContent-Type: text/plain";
    format!("{fields}\r\nWARC-Target-URI: <{url}>\r\nContent-Length: {}\r\n\r\n{text}\r\n\r\n", text.len())
}

#[test]
fn every_format_and_way_of_saving_gives_the_same_documents() {
    let records = [doc("a", "café, one"), doc("b", "two; \"2\"")];
    let halves = records.each_ref().map(|record| format!("{record}\n"));
    let members =
        |pack: &dyn Fn(&[u8]) -> Vec<u8>| halves.iter().flat_map(|half| pack(half.as_bytes())).collect::<Vec<u8>>();
    let bzip2 = |bytes: &[u8]| {
        std::io::Read::bytes(std::io::BufReader::new(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast())))
            .flatten()
            .collect()
    };
    let csv = "id,text\r\na,\"café, one\"\r\nb,\"two; \"\"2\"\"\"\r\n";
    let files: [(&str, Vec<u8>); 13] = [
        ("lines.json.gz", members(&gzip)),
        ("lines.jsonl.zst", members(&|bytes| zstd::encode_all(bytes, 1).unwrap())),
        ("lines.jsonl.xz", members(&|bytes| liblzma::encode_all(bytes, 1).unwrap())),
        ("lines.jsonl.bz2", members(&bzip2)),
        ("bom.JSONL", format!("\u{feff}{}\r\n", halves.join("\r\n")).into()),
        ("powershell.jsonl", utf16(&halves.concat())),
        ("array.json", format!("{:#}", json!(records)).into()),
        ("pretty.json", format!("{:#}\n{:#}", records[0], records[1]).into()),
        ("plain.csv", csv.into()),
        ("excel.csv", "\u{feff}Notes for March;;\n;;\nID;Text;\na;café, one;\n;;\nb;\"two; \"\"2\"\"\";\n".into()),
        ("unicode.tsv", utf16("Id\tTEXT\na\tcafé, one\nb\t\"two; \"\"2\"\"\"\n")),
        (
            "crawl.warc.wet.gz",
            [gzip(wet("a", "café, one").as_bytes()), gzip(wet("b", "two; \"2\"").as_bytes())].concat(),
        ),
        ("ansi.csv --encoding windows-1252", encoding_rs::WINDOWS_1252.encode(csv).0.into()),
    ];
    let site = Site::with(&records.each_ref().map(|record| plus(record.clone(), json!({"source": "clean"}))));
    for (name_and_flags, bytes) in files {
        site.write(name_and_flags.split(' ').next().unwrap(), bytes);
        let verdicts = site.run(&format!("check {name_and_flags} --json")).exits(3).lines();
        assert_eq!(
            ["id", "duplicate", "duplicateOf"].map(|field| column(&verdicts, field)),
            ["a b", "exact exact", "a b"],
            "{name_and_flags}"
        );
    }
    site.run("check ansi.csv").exits(1).says("ansi.csv:1").says("--encoding");
}

#[test]
fn a_broken_file_is_named_with_its_cause_and_the_others_are_read() {
    let (site, packed) = (Site::new(), gzip(jsonl(&pages(0..2000)).as_bytes()));
    site.write("in/a.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n");
    site.write("in/b.jsonl.gz", &packed[..packed.len() / 2]);
    site.write("in/c.parquet", "PAR1 and no more");
    site.write("in/d.jsonl", jsonl(&[doc("last", "text")]));
    let ran = site
        .run("ingest in --json")
        .exits(2)
        .says("a.csv: it is a Git LFS pointer")
        .says("b.jsonl.gz: its gzip data is cut short");
    let summary = ran.says("c.parquet: its Parquet data").json();
    assert!(summary["failedFiles"] == 3 && summary["rejected"] == 0 && summary["new"].as_u64() > Some(900));
    site.json("explain last");
    site.run("run in --out out").exits(2).says("nothing was exported");
}

#[test]
fn a_decompression_bomb_is_refused_by_the_record_limit() {
    let site = Site::new();
    let spaces = zstd::encode_all(&vec![b'a'; 1 << 24][..], 1).unwrap().repeat(10);
    for (name, before, after) in [
        ("a.jsonl", "{\"text\": \"", "\"}\n"),
        ("a.json", "[{\"text\": \"", "\"}]"),
        ("a.txt", "", ""),
        ("a.csv", "text\n", "\n"),
    ] {
        let [before, after] = [before, after].map(|text| zstd::encode_all(text.as_bytes(), 1).unwrap());
        site.write(&format!("{name}.zst"), [before, spaces.clone(), after].concat());
        assert_ne!(site.run(&format!("ingest {name}.zst")).says("limit of 64 MiB").code, 0);
    }
    assert_eq!(site.json("status")["documents"], 0);
}

#[test]
fn a_folder_is_walked_and_ingesting_it_again_adds_only_what_is_new() {
    let site = Site::new();
    for (name, text) in [
        ("a.txt", "one"),
        ("deep/b.md", "# two"),
        ("c.py", "x = 3"),
        ("d.log", "four"),
        ("e.png", "?"),
        (".git/config", "?"),
    ] {
        site.write(&format!("notes/{name}"), text);
    }
    let summary = site.json("ingest notes");
    assert_eq!([&summary["new"], &summary["skippedFiles"]], [4, 2]);
    assert_eq!(
        ["c.py", "d.log", "deep/b.md"].map(|name| site.json(&format!("explain notes/{name}"))[0]["profile"].clone()),
        ["code", "log", "text"]
    );
    site.write("notes/a.txt", "one, edited");
    let summary = site.json(&format!("ingest {}/", site.path("notes").display()));
    assert_eq!([&summary["new"], &summary["unchanged"]], [1, 3]);
}

#[test]
fn versions_of_a_page_share_a_cluster_and_a_sites_articles_do_not() {
    let article = |seed: u64| {
        (0..5)
            .map(|part| format!("<p>Café {}, {}.</p>", words(10 * seed + part, 30), words(500 + 10 * seed + part, 20)))
            .collect::<String>()
    };
    let links = |seed| {
        words(seed, 300).split(' ').map(|word| format!("<li><a href='/{word}'>{word}</a></li>")).collect::<String>()
    };
    let page = |skin: u64, body: String| {
        let (menu, related, legal, script) = (links(skin), links(skin + 1), words(skin + 2, 80), words(skin + 3, 99));
        format!(
            "<html><head><script>{script}</script></head><body><div class=menu><ul>{menu}</ul></div><div id=story>{body}</div>\
                 <div class=sidebar><ul>{related}</ul></div><footer><p>{legal}</p></footer></body></html>"
        )
    };
    let site = Site::new();
    site.write("web/desktop.html", page(9000, article(1)));
    site.write("web/mirror.html", page(9100, article(1)));
    site.write("web/mobile.html", format!("<nav>{}</nav><main><h1>Title</h1>{}</main>", links(9200), article(1)));
    site.write(
        "web/print.htm",
        encoding_rs::WINDOWS_1252.encode(&format!("<meta charset=\"ISO-8859-1\">{}<p>Printed today</p>", article(1))).0,
    );
    (2..5).for_each(|seed| site.write(&format!("web/other-{seed}.html"), page(9000, article(seed))));
    site.json("ingest web");
    assert_eq!(
        (
            site.json("status")["clusters"].clone(),
            site.json("explain web/print.htm")[0]["duplicateClusterSize"].clone()
        ),
        (json!(4), json!(4))
    );

    site.json("run web/print.htm --out out");
    let record = &site.exported("out", "")[0];
    assert!(string(&record["text"]).starts_with("Café") && record["extractor"].is_string() && record["html"].is_null());
    site.pipe("ingest - --input-format html", "<div>".repeat(200_000)).exits(1).says("nested deeper");
}

#[test]
fn manual_pages_that_share_their_longest_section_stay_distinct_and_whole() {
    let section = |seed, length| {
        format!("<div class=sect1><h2>Part</h2><div class=body><p>{}.</p></div></div>", words(seed, length))
    };
    let code = "<pre>if a:\n    <span class=comment># why</span>\n    b()</pre>";
    let site = Site::new();
    for seed in [1, 2] {
        let own = String::from_iter((0..4).map(|part| section(10 * seed + part, 60)));
        site.write(
            &format!("manual/{seed}.html"),
            format!("<div id=content>{own}{}{code}</div><div id=footer>Legal</div>", section(99, 200)),
        );
    }
    site.json("run manual --out out");
    let pages = site.exported("out", "");
    assert_eq!(pages.len(), 2);
    for text in pages.iter().map(|page| string(&page["text"])) {
        assert!(text.split_whitespace().count() > 440 && text.ends_with("if a:\n    # why\n    b()"), "{text}");
    }
}

#[test]
fn all_visible_text_is_an_option() {
    let site = Site::new();
    site.write(
        "a.html",
        "<title>T</title><script>x()</script><nav>Home</nav><p>Body <b>text</b></p><footer>Legal</footer>",
    );
    for (part, text) in [("main", "Body text"), ("all", "Home\n\nBody text\n\nLegal")] {
        site.json(&format!("run a.html --out {part} --page-text {part} --data store-{part}"));
        assert_eq!(site.exported(part, "")[0]["text"], text);
    }
    site.run("ingest a.html --data store-all").exits(1).says("--page-text");
}

#[test]
fn a_page_held_in_a_text_is_related_to_its_plain_copy_and_exported_as_it_came() {
    let paragraphs = [1, 2, 3].map(|seed| words(seed, 40));
    let body = String::from_iter(
        paragraphs.iter().map(|text| format!("<p>{}</p>", text.replace(' ', " <span class=w></span>"))),
    );
    let html = format!("<!DOCTYPE html><html><script>{}</script><body>{body}</body></html>", words(9, 300));
    let site = Site::with(&[doc("html", &html), doc("plain", paragraphs.join("\n"))]);
    assert_eq!(site.json("status")["clusters"], 1);
    site.is_sound();
    site.freeze("s");
    site.json("snapshot export s --out out");
    assert!(site.exported("out", "").contains(&doc("html", html)));
}

#[test]
fn what_pythons_json_module_writes_is_read_in_records_and_benchmarks() {
    let site = Site::new();
    site.write("in.jsonl", format!("{{\"question\": \"{} \\ud83d\", \"score\": [NaN, -Infinity]}}\n", words(1, 30)));
    assert_eq!(site.json("ingest in.jsonl")["new"], 1);
    assert_eq!(site.json("ingest in.jsonl")["unchanged"], 1);
    site.json("eval add quiz in.jsonl");
    assert_eq!(site.check_text(&words(1, 30))["contamination"], "contaminated");
}

#[test]
fn a_page_that_never_closes_its_fonts_is_read() {
    let site = Site::new();
    let lines = (0..20_000).map(|line| format!("<p><font color=#{line:06x}><b class=c{line}>line {line}</p>"));
    site.write("old.html", String::from_iter(lines));
    site.json("ingest old.html");
    assert_eq!(site.json("explain old.html")[0]["tokens"], 40_000);
}

#[test]
fn a_data_sets_paperwork_is_skipped_and_a_readme_among_documents_is_not() {
    let site = Site::new();
    for name in ["README.md", "LICENSE.txt", "dataset_infos.json", "metadata.json", "data/_SUCCESS", "set.py"] {
        site.write(&format!("set/{name}"), r#"{"text": "import datasets"}"#);
    }
    site.write("set/data/train.jsonl", jsonl(&pages(0..3)));
    let summary = site.json("ingest set");
    assert_eq!([&summary["read"], &summary["skippedFiles"]], [3, 6]);
    site.json("run set --out out");
    assert_eq!(site.json("ingest out")["read"], 3);
    site.write("notes/README.md", "Start here");
    site.write("notes/more.md", "Go on");
    assert_eq!(site.json("ingest notes")["new"], 2);
}

#[test]
fn a_stored_record_that_flags_would_read_differently_is_rejected() {
    let site = Site::new();
    site.write("in.jsonl", jsonl(&[json!({"text": "A title", "also": "As long", "body": words(1, 60)})]));
    site.json("ingest in.jsonl");
    assert_eq!(site.json("ingest in.jsonl --text-field text --profile text")["unchanged"], 1);
    for flags in ["--text-field body", "--text-field also", "--profile ocr"] {
        site.run(&format!("ingest in.jsonl {flags}")).exits(1).says("was read with other flags").says("dedupd delete");
    }
    site.json("delete in.jsonl:1");
    assert_eq!(site.json("ingest in.jsonl --text-field body")["new"], 1);
    assert_eq!(site.json("explain in.jsonl:1")[0]["tokens"], 60);
}

#[test]
fn a_list_replaces_an_earlier_one_and_no_other_file() {
    let (site, precious) = (Site::new(), jsonl(&pages(5..9)));
    site.write("a.jsonl", &precious);
    site.write("b.jsonl", jsonl(&[doc("one", "same"), doc("two", "same"), json!({})]));
    for (command, list, lines) in [("ingest", "verdicts", 2), ("ingest", "rejects", 1), ("run --out out", "members", 2)]
    {
        site.run(&format!("{command} --{list} a.jsonl b.jsonl")).exits(2).says("a.jsonl holds other data");
        assert_eq!(site.read("a.jsonl"), precious);
        for _ in 0..2 {
            let _ = std::fs::remove_dir_all(site.path("out"));
            site.run(&format!("{command} --{list} {list} b.jsonl")).exits(1);
            assert_eq!(site.read(list).lines().count(), lines);
        }
    }
    let mut states = Vec::from_iter(parse_lines(&site.read("members")).iter().map(|member| string(&member["state"])));
    states.sort();
    assert_eq!(states, ["duplicate", "kept"]);
}

#[test]
fn a_parquet_file_that_claims_no_rows_gives_those_of_its_row_groups() {
    let texts: arrow_array::ArrayRef = std::sync::Arc::new(arrow_array::StringArray::from(vec!["a", "b", "c"]));
    let batch = arrow_array::RecordBatch::try_from_iter([("text", texts)]).unwrap();
    let mut file = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    file.write(&batch).unwrap();
    let mut bytes = file.into_inner().unwrap();
    // In Thrift: a total of 3, and then a list of one row group.
    let total = bytes.windows(4).position(|field| field == [0x16, 6, 0x19, 0x1c]).unwrap();
    bytes[total + 1] = 0;
    assert_eq!(Site::new().pipe("ingest - --json", bytes).exits(0).json()["read"], 3);
}

#[test]
fn a_parquet_map_with_numbers_for_keys_is_kept_as_a_list() {
    use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
    use arrow_array::{ArrayRef, RecordBatch, StringArray};
    let mut notes = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    for (page, note) in [(3, "a"), (5, "b")] {
        notes.keys().append_value(page);
        notes.values().append_value(note);
    }
    notes.append(true).unwrap();
    let columns: [ArrayRef; 2] =
        [std::sync::Arc::new(StringArray::from(vec!["Hi"])), std::sync::Arc::new(notes.finish())];
    let batch = RecordBatch::try_from_iter(["text", "notes"].into_iter().zip(columns)).unwrap();
    let mut file = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    file.write(&batch).unwrap();
    let site = Site::new();
    site.write("in.parquet", file.into_inner().unwrap());
    site.json("run in.parquet --out out");
    let entries = site.exported("out", "")[0]["notes"].as_array().unwrap().clone();
    let values = entries.iter().flat_map(|entry| entry.as_object().unwrap().values().cloned());
    assert_eq!(Value::from_iter(values), json!([3, "a", 5, "b"]));
}
