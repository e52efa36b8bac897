//! A column chart, as inline SVG.

use maud::{Markup, html};

use super::words::count;

const HEIGHT: f64 = 150.0;
const TOP: f64 = 24.0;
const LEFT: f64 = 52.0;

pub struct Chart<'a> {
    /// For those who cannot see it.
    pub label: &'a str,
    pub width: f64,
    /// Each column's value and tone.
    pub columns: Vec<(u64, &'static str)>,
    /// Labels below the axis. Their places are shares of the width.
    pub ticks: Vec<(f64, String)>,
    /// A dashed line, and its label.
    pub mark: Option<(f64, String)>,
}

impl Chart<'_> {
    pub fn render(&self) -> Markup {
        let most = self.columns.iter().map(|&(value, _)| value).max().unwrap_or(0).max(2).next_multiple_of(2);
        let (step, bottom) = (self.width / self.columns.len() as f64, TOP + HEIGHT);
        let (x, y) =
            (|share: f64| LEFT + share * self.width, |value: u64| bottom - HEIGHT * value as f64 / most as f64);
        let short = |number: f64| format!("{number:.1}");
        html! {
            svg viewBox={"0 0 " (LEFT + self.width + 16.0) " " (bottom + 22.0)} role="img" aria-label=(self.label) {
                @for value in [0, most / 2, most] {
                    line x1=(LEFT) x2=(x(1.0)) y1=(y(value)) y2=(y(value)) {}
                    text x=(LEFT - 6.0) y=(y(value) + 4.0) text-anchor="end" { (count(value)) }
                }
                @for (at, &(value, tone)) in self.columns.iter().enumerate().filter(|(_, column)| column.0 > 0) {
                    rect class=(tone) x=(short(LEFT + step * (at as f64 + 0.06))) y=(short(y(value))) width=(short(step * 0.88)) height=(short(bottom - y(value))) {
                        title { (count(value)) }
                    }
                }
                @for (share, label) in &self.ticks { text x=(short(x(*share))) y=(bottom + 17.0) text-anchor="middle" { (label) } }
                @if let Some((share, label)) = &self.mark {
                    g.mark.bad {
                        line x1=(short(x(*share))) x2=(short(x(*share))) y1=(TOP - 6.0) y2=(bottom) {}
                        text x=(short(x(share.clamp(0.0, 0.9)))) y=(TOP - 11.0) text-anchor="middle" { (label) }
                    }
                }
            }
        }
    }
}
