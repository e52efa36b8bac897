//! A page is dropped only if it has nothing of its own, and is related to others by its URL.

use crate::support::*;

fn kept(records: &[Value]) -> usize {
    let site = Site::with(records);
    let members = site.freeze("s");
    site.run("snapshot verify s").exits(0);
    count(members.values(), "state", "kept")
}

#[test]
fn a_new_body_is_kept_wherever_it_stands_in_its_template() {
    let template = words(1, 1500);
    let slotted = |seed: u64| {
        let parts = (0..5).map(|slot| {
            format!("{} {}", excerpt(&template, 300 * slot..300 * (slot + 1)), words(10 * seed + slot as u64, 14))
        });
        parts.collect::<Vec<_>>().join(" ")
    };
    let places: [&dyn Fn(u64) -> String; 3] = [
        &|seed| format!("{template} {}", words(seed, 30)),
        &|seed| format!("{} {template}", words(seed, 30)),
        &slotted,
    ];
    for place in places {
        let records: Vec<_> = (100..120).map(|seed| doc(seed, place(seed))).collect();
        assert_eq!((kept(&records), count(&Site::new().ingest(&records), "relation", "similar")), (20, 19));
    }
}

#[test]
fn runs_of_13_tokens_keep_a_page_once_they_add_up_to_25() {
    let text = words(1, 1500);
    let verdict = |runs: &[usize]| {
        let places = runs.iter().zip(1..).flat_map(|(&length, number)| 100 * number..100 * number + length);
        string(&Site::with(&[doc("a", &text)]).check_text(&edited(&text, places))["duplicate"])
    };
    assert_eq!([&[24][..], &[25], &[13, 13], &[12, 12, 12, 24]].map(verdict), ["near", "none", "none", "near"]);
}

fn mirrored(mirror: u64, page: u64) -> Value {
    let text = format!(
        "{} {} {} {}",
        words(5000 + page, 3),
        words(1000 + mirror, 60),
        words(page, 1500),
        words(2000 + mirror, 40)
    );
    plus(doc(format!("{mirror}-{page}"), text), json!({"crawl": mirror, "fetched": page}))
}

#[test]
fn pages_that_differ_only_in_a_mirrors_header_and_footer_are_dropped() {
    let mut records: Vec<_> = (0..3).flat_map(|mirror| (0..10).map(move |page| mirrored(mirror, page))).collect();
    let verdicts = Site::new().ingest(&records);
    // The first few pages of a mirror are all that shows its header to be one.
    assert_eq!(column(&verdicts[10..20], "duplicate"), format!("none none {}", ["near"; 8].join(" ")));
    // This one has a paragraph of its own between the header and the body.
    records.push(doc(
        "own",
        string(&mirrored(1, 3)["text"]).replace(&words(3, 1500), &format!("{} {}", words(77, 30), words(3, 1500))),
    ));
    records[30]["quality"] = json!(-1);
    records[..30].iter_mut().for_each(|record| record["quality"] = json!(1));
    for seed in 0..3 {
        fastrand::Rng::with_seed(seed).shuffle(&mut records);
        assert_eq!(kept(&records), 11);
    }
}

#[test]
fn many_bodies_that_are_each_in_a_few_templates_are_no_footers() {
    let page =
        |template, body| doc(format!("{template}-{body}"), format!("{} {}", words(template, 1500), words(body, 60)));
    let records: Vec<_> = (0..4).flat_map(|template| (100..110).map(move |body| page(template, body))).collect();
    assert_eq!(kept(&records), 40);
}

#[test]
fn crawl_metadata_does_not_count_and_a_title_does_where_the_body_is_short() {
    let crawl = |text: &str, number: u64| json!({"text": text, "title": words(number, 4), "url": format!("https://a.example/{number}"), "category": number, "image_url": format!("https://a.example/{number}.jpg")});
    assert_eq!([&words(9, 300), "See the attached file."].map(|text| kept(&[crawl(text, 1), crawl(text, 2)])), [1, 2]);
}

#[test]
fn two_crawls_of_one_url_share_a_split_and_an_audit_finds_urls_and_prompts() {
    let crawl = |day: u64, page: u64| {
        let url =
            if day == 0 { format!("https://a.example/{page}") } else { format!("http://www.a.example/{page}/#top") };
        let places = [
            json!({"metadata": {"url": url}}),
            json!({"meta": json!({"url": url}).to_string()}),
            json!({"warc_headers": {"warc-target-uri": url}}),
            json!({"u": url}),
        ];
        plus(doc(format!("{day}-{page}"), words(100 * day + page, 80)), places[(day + page) as usize % 4].clone())
    };
    let [before, after] = [0, 1].map(|day| Vec::from_iter((0..40).map(|page| crawl(day, page))));
    let site = Site::with(&[before.clone(), after.clone()].concat());
    let members = site.freeze("s --split 50/25/25");
    assert_eq!(count(members.values(), "state", "kept"), 80);
    assert!((0..40).all(|page| members[&format!("0-{page}")]["split"] == members[&format!("1-{page}")]["split"]));

    site.write(
        "train.jsonl",
        jsonl(&[before, vec![json!({"question": words(1, 9), "answer": words(2, 50)})]].concat()),
    );
    site.write(
        "test.jsonl",
        jsonl(&[
            after[0].clone(),
            crawl(1, 99),
            json!({"instruction": "Do it.", "input": words(1, 9), "output": "No."}),
        ]),
    );
    let audit = site.run("audit --train train.jsonl --test test.jsonl --json").exits(1).json();
    let found: Vec<_> = audit["leaks"].as_array().unwrap().iter().filter(|leaks| leaks["documents"] == 1).collect();
    assert_eq!((column(found, "kind").as_str(), &audit["testAffected"]), ("prompt url", &json!(2)));
}

#[test]
fn in_code_case_operators_and_meaningful_indentation_count() {
    let start: String = words(1, 300).split(' ').map(|name| format!("{name} = load()\n")).collect();
    let file =
        |end: &str| json!({"content": format!("{start}for row in rows:\n    total = row + 1\n{end}\n"), "ext": "py"});
    let variants = ["    print(total)", "print(total)", "    print(Total)", "    print(-total)"].map(file);
    assert_eq!(kept(&variants), 4);
    let reindented = json!({"content": string(&variants[0]["content"]).replace("    ", "\t"), "ext": "py"});
    assert_eq!(kept(&[variants[0].clone(), reindented]), 1);
}
