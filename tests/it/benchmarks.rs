//! Benchmarks as they are published: which of their texts identify an item, and which do not.

use crate::support::*;

fn verdicts(site: &Site, texts: &[String]) -> String {
    column(&site.check(&texts.iter().map(|text| json!({"text": planted(text)})).collect::<Vec<_>>()), "contamination")
}

fn chat(asked: &str, reply: &str) -> Value {
    json!({"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]})
}

#[test]
fn all_prose_is_protected_and_registration_shows_each_fields_role_and_its_self_test() {
    let site = Site::new();
    let [story, asked, note, skipped] = [1, 2, 3, 4].map(|seed| words(seed, 20));
    site.write(
        "q.jsonl",
        json!({"uid": 7, "Body": story, "Question": asked, "hint": note, "spam": skipped}).to_string(),
    );
    site.run("eval add quiz q.jsonl --ignore-field spam")
        .exits(0)
        .says("Body (passage), Question (question), hint (prose)")
        .says("uid, spam")
        .says("found 1 in a page, 1 in a chat and 1 as escaped JSON");
    assert_eq!(verdicts(&site, &[story, asked, note, skipped]), "contaminated contaminated contaminated clean");
}

#[test]
fn a_question_counts_with_its_passage_and_a_stock_question_alone_does_not() {
    let stock = "Which one of the following most weakens the argument above?";
    let shared = words(2, 80);
    let site = Site::new();
    site.add_eval(
        "quiz",
        &[
            json!({"id": "story", "passage": words(1, 6), "question": stock}),
            json!({"id": "who", "context": shared, "question": "Who won?", "answers": {"text": ["Ada"]}}),
            json!({"id": "when", "context": shared, "question": "When was it?", "answers": {"text": ["In May"]}}),
        ],
    );
    let texts = [format!("{} {stock}", words(1, 6)), format!("{} {stock}", words(9, 6)), excerpt(&shared, 10..30)];
    assert_eq!(verdicts(&site, &texts), "contaminated clean clean");
    let found = site.check_text(&planted(&format!("Question: Who won?\nContext: {shared}")));
    let found = found["matches"].as_array().unwrap();
    assert_eq!([column(found, "member"), column(found, "kind")], ["who when", "overlap fragment"]);
}

#[test]
fn an_instruction_around_every_item_is_part_of_none() {
    let wrapper = words(1, 20);
    for members in [3, 60] {
        let wrapped = |n: u64| json!({"instruction": format!("{wrapper}: {}?\n\nFormat: yes/no", words(100 + n, 8)), "output": "yes"});
        let beside = |n: u64| json!({"instruction": wrapper, "input": words(100 + n, 8), "output": "yes"});
        for shape in [&wrapped as &dyn Fn(u64) -> Value, &beside] {
            let site = Site::new();
            site.add_eval("quiz", &Vec::from_iter((0..members).map(shape)));
            let new = format!("{wrapper}: {}?\n\nFormat: yes/no\nyes", words(5, 8));
            assert_eq!(verdicts(&site, &[words(101, 8), new]), "contaminated clean");
        }
    }
}

#[test]
fn a_short_question_is_found_with_any_choice_where_it_is_set_apart() {
    let site = Site::new();
    site.add_eval("quiz", &[json!({"question": "Predators eat", "choices": ["lions", "bunnies"], "answer": 1})]);
    let records = [
        chat("Predators eat", "bunnies"),
        chat("Predators eat", "lions"),
        doc("prose", planted("In spring the predators eat bunnies and mice.")),
    ];
    assert_eq!(column(&site.check(&records), "contamination"), "contaminated contaminated clean");
}

#[test]
fn choices_inside_a_question_may_be_laid_out_in_any_way() {
    let site = Site::new();
    let member = |n: u64| json!({"input": format!("Which is in order:\nOptions:\n(A) {}\n(B) {}", words(n, 3), words(50 + n, 3))});
    site.add_eval("quiz", &Vec::from_iter((0..9).map(member)));
    let asked = |first, second| format!("Which is in order: 1. {} 2. {}", words(first, 3), words(second, 3));
    assert_eq!(verdicts(&site, &[asked(53, 3), asked(98, 99)]), "contaminated clean");
}

#[test]
fn members_that_differ_only_in_their_signs_are_told_apart() {
    let asked = |brackets: &str| format!("Close the brackets of this sequence, in order. Input: {brackets}");
    let mut members = Vec::from(["[ [", "( <", "{ [", "< <", "( ( ["].map(|open| json!({"input": asked(open)})));
    members.push(json!({"problem": "Compute $17+25$.", "answer": "42"}));
    let site = Site::new();
    site.add_eval("quiz", &members);
    let texts = [asked("( <"), asked("( < ["), "Compute 17 + 25".into(), "Compute $17-25$.".into()];
    assert_eq!(verdicts(&site, &texts), "contaminated clean contaminated clean");
}

#[test]
fn a_function_is_found_under_another_name() {
    let prompt = |name| {
        format!(
            "def {name}(text):\n    \"\"\"Count all of its letters\n    >>> {name}('')\n    0\n    >>> {name}('abc')\n    3\n"
        )
    };
    let site = Site::new();
    site.add_eval("quiz", &[json!({"prompt": prompt("strlen")})]);
    assert_eq!(verdicts(&site, &[prompt("size_of_text")]), "contaminated");
}

#[test]
fn a_member_that_cannot_be_protected_is_listed_and_never_called_clean() {
    let site = Site::with(&pages(0..2));
    let members = [benchmark(0..1), vec![json!({"id": "sum", "question": "2+2?", "answer": 4})]].concat();
    assert_eq!(site.add_eval("quiz", &members)["unfindable"], json!(["sum"]));
    let impact = site.json("eval impact quiz");
    assert_eq!([&impact["cleanMembers"], &impact["unknownMembers"]], [&json!(["q0"]), &json!(["sum"])]);
}

#[test]
fn a_text_file_has_a_member_a_line_and_a_folder_is_read_whole_or_refused() {
    let site = Site::new();
    site.write("set/questions.txt", format!("{}\n\n{}\nA. red\nB. tan\n{}\n", words(1, 9), words(2, 9), words(3, 9)));
    site.write("set/README.md", "About this set");
    assert_eq!(site.json("eval add quiz set")["members"], 3);
    assert_eq!(site.check_text(&planted(&words(3, 9)))["matches"][0]["member"], "set/questions.txt:6");
    site.write("set/more.xyz", words(4, 9));
    site.run("eval add quiz set").exits(2).says("more.xyz");
}

#[test]
fn run_gives_named_fields_to_the_benchmarks_that_have_them() {
    let site = Site::new();
    site.write("odd.jsonl", json!({"id": words(1, 9).replace(' ', "_")}).to_string());
    site.write("usual.jsonl", jsonl(&benchmark(0..1)));
    site.write("pages.jsonl", jsonl(&[pages(10..60), vec![doc("leak", planted(&words(1, 9)))]].concat()));
    site.run("run pages.jsonl --eval odd.jsonl --out out").exits(2).says("--question-field");
    let ran = site.json("run pages.jsonl --eval odd.jsonl --eval usual.jsonl --question-field id --out out");
    assert_eq!(ran["manifest"]["counts"]["quarantined"], 1);
}

#[test]
fn a_run_that_two_items_share_is_no_fragment_unless_they_are_one_item() {
    let run = words(1, 16);
    let with_run = |number| vec![json!({"question": format!("{} {run}", question(number))})];
    let site = Site::new();
    site.add_eval("first", &with_run(0));
    site.add_eval("copy", &with_run(0));
    assert_eq!(verdicts(&site, std::slice::from_ref(&run)), "contaminated");
    site.add_eval("second", &with_run(1));
    assert_eq!(site.ingest(&[doc("stock", planted(&run))])[0]["contamination"], "clean");
    site.json("eval retire second");
    assert_eq!(site.json("explain stock")[0]["contamination"], "contaminated");
}

#[test]
fn a_closing_sentence_is_no_evidence_and_one_sentence_of_a_short_question_is_a_fragment() {
    let [long, short] = [words(1, 80), words(2, 18)];
    let site = Site::new();
    site.add_eval("quiz", &[json!({"question": long}), json!({"question": short}), json!({"question": ""})]);
    assert_eq!(verdicts(&site, &[excerpt(&long, 64..79), excerpt(&long, 30..45)]), "clean contaminated");
    assert_eq!(site.check_text(&planted(&excerpt(&short, 3..18)))["matches"][0]["kind"], "fragment");
}

#[test]
fn a_question_is_found_without_its_system_turn_and_so_is_a_later_turn() {
    let turns = [("system", words(1, 30)), ("user", words(2, 9)), ("assistant", "Yes".into()), ("user", words(3, 9))];
    let site = Site::new();
    site.add_eval("quiz", &[json!({"messages": turns.map(|(role, said)| json!({"role": role, "content": said}))})]);
    assert_eq!(verdicts(&site, &[words(2, 9), words(3, 9)]), "contaminated contaminated");
}
