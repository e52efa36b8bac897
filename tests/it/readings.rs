//! Leaks in other spellings: escaped, as other LaTeX, and as a profile folds them.

use crate::support::*;

fn with_member(question: &str) -> Site {
    let site = Site::new();
    site.add_eval("quiz", &[json!({"question": question})]);
    site
}

#[test]
fn an_escaped_member_is_found_in_any_string_and_its_span_is_in_the_text_as_written() {
    let member = "Сколько яблок осталось у Маши,\nесли она отдала брату три из семи?";
    let each = |escape: fn(char) -> String| member.chars().map(escape).collect::<String>();
    let json = each(|c| format!("\\u{:04x}", u32::from(c)));
    let html = each(|c| format!("&#{};", u32::from(c)));
    let url: String = member.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let site = with_member(member);
    for escaped in [json.replace('\\', "\\\\"), json, html, url] {
        let page = format!("{}\n<tool_call>{escaped}</tool_call> {}", words(1, 900), words(2, 900));
        let verdicts = site.check(&[doc("text", &page), plus(doc("other", "plain"), json!({"notes": page}))]);
        assert_eq!(column(&verdicts, "contamination"), "contaminated contaminated", "{escaped}");
        let start = verdicts[0]["matches"][0]["span"][0].as_u64().unwrap() as usize;
        assert_eq!(start, page.find(&escaped).unwrap());
    }
}

#[test]
fn a_formula_is_found_in_every_spelling_from_every_spelling() {
    let spellings = [
        r"If $x^2 \le \frac{\pi}{2}$, find $\sqrt{x} \cdot \frac{1}{3}$.",
        r"If \(x^{2} \leq \dfrac{\pi}{2}\), find \(\sqrt x \times \tfrac13\).",
        "If x² ≤ π/2, find √x · ⅓.",
    ];
    for member in spellings {
        let verdicts = with_member(member).check(&spellings.map(|spelling| doc("a", planted(spelling))));
        assert_eq!(count(&verdicts, "contamination", "contaminated"), 3, "{member}");
    }
}

#[test]
fn a_record_that_its_profile_makes_a_member_is_quarantined() {
    let alert =
        |time: &str, host: u32| format!("{time} web-{host} disk {host} full, pid {host}1 killed after {host}2 retries");
    let misread: String = question(0).chars().enumerate().map(|(at, c)| if at % 30 == 9 { '~' } else { c }).collect();
    let reordered = words(1, 10).split(' ').rev().collect::<Vec<_>>().join(" ");
    for (profile, member, record) in [
        ("log", alert("2024-01-05T10:00:01Z", 7), alert("Mar 3 23:59:59", 88)),
        ("ocr", question(0), misread.clone()),
        ("ocr", question(0), planted(&misread)),
        ("short", words(1, 10), reordered),
    ] {
        let records = [doc("as text", &record), plus(doc("folded", format!("{record}.")), json!({"profile": profile}))];
        let site = with_member(&member);
        assert_eq!(column(&site.check(&records), "contamination"), "clean contaminated", "{profile}");
        site.json("eval pack quiz --reveal-hidden --out p");
        site.pipe("check - --pack p", jsonl(&records[1..])).exits(1);

        let site = Site::with(&[records[1].clone(), plus(doc("other", words(7, 40)), json!({"profile": profile}))]);
        site.add_eval("quiz", &[json!({"question": member})]);
        assert_eq!(column(site.freeze("s").values(), "state"), "quarantined kept", "{profile}");
    }
}
