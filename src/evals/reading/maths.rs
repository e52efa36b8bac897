//! One spelling for mathematics that is written in LaTeX, in Unicode or in ASCII.
//!
//! Layout and relations leave no token, as their ASCII signs leave none. Letters and functions become their names.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::Edit;

/// Commands for fractions, brackets, fonts, accents, spaces, relations and arrows.
const WORDLESS: &str = "\
    frac dfrac tfrac cfrac over left right middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr lfloor rfloor \
    lceil rceil langle rangle lvert rvert lVert rVert vert Vert lbrace rbrace lbrack rbrack mid nmid begin end hline \
    text textbf textit textrm textnormal texttt emph mbox mathrm mathbf mathit mathbb mathcal mathsf mathscr mathfrak \
    boldsymbol bold bm rm bf operatorname displaystyle textstyle limits nolimits boxed fbox overline underline \
    overrightarrow overleftrightarrow overarc underbrace overbrace vec hat widehat bar tilde widetilde dot ddot \
    quad qquad dots ldots cdots vdots ddots dotsb dotsc dotsm le leq leqslant ge geq geqslant lt gt ne neq not equiv \
    approx sim simeq cong propto in notin ni subset subseteq supset supseteq cup cap setminus emptyset varnothing \
    perp parallel pm mp div circ degree prime colon to rightarrow leftarrow Rightarrow Leftarrow leftrightarrow \
    Leftrightarrow longrightarrow Longrightarrow mapsto implies iff forall exists neg lnot land lor wedge vee oplus \
    otimes star bullet partial nabla textdollar";
const FUNCTIONS: &str = "\
    sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh log ln exp lim max min gcd det mod binom sqrt sum \
    prod int infty angle triangle";
const SYNONYMS: [(&str, &str); 15] = [
    ("dbinom", "binom"),
    ("tbinom", "binom"),
    ("pmod", "mod"),
    ("bmod", "mod"),
    ("varepsilon", "epsilon"),
    ("vartheta", "theta"),
    ("varphi", "phi"),
    ("varrho", "rho"),
    ("ell", "l"),
    ("measuredangle", "angle"),
    ("bigtriangleup", "triangle"),
    ("surd", "sqrt"),
    ("cdot", "*"),
    ("times", "*"),
    ("ast", "*"),
];
/// From U+03B1 on, and their capitals from U+0391.
const GREEK: [&str; 25] = [
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu", "xi",
    "omicron", "pi", "rho", "sigma", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
];

/// Each command's name, and what is read in its place.
static COMMANDS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let wordless = WORDLESS.split(' ').map(|name| (name.into(), ""));
    let named = FUNCTIONS.split(' ').chain(GREEK).map(|name| (name.into(), name));
    let capitals = GREEK.map(|name| (name[..1].to_uppercase() + &name[1..], name));
    let synonyms = SYNONYMS.map(|(name, read)| (name.into(), read));
    wordless.chain(named).chain(capitals).chain(synonyms).map(|(name, read)| (name, format!(" {read} "))).collect()
});

pub fn next_start(bytes: &[u8]) -> Option<usize> {
    bytes.iter().position(|byte| matches!(byte, b'\\' | b'^' | b'_' | 0xc2 | 0xc3 | 0xca..=0xcf | 0xe1 | 0xe2))
}

pub fn starts_with_command(text: &str) -> bool {
    COMMANDS.contains_key(command_name(text))
}

pub fn edit_at(text: &str, at: usize) -> Option<Edit> {
    let rest = &text[at..];
    let first = rest.chars().next()?;
    let sign = |read| Some(Edit::new(first.len_utf8(), read));
    match first {
        '\\' => command(rest),
        '^' | '_' => number_before_a_letter(rest),
        '√' => sign(" sqrt "),
        '∑' => sign(" sum "),
        '∏' => sign(" prod "),
        '∫' => sign(" int "),
        '∞' => sign(" infty "),
        '∠' => sign(" angle "),
        '△' => sign(" triangle "),
        '×' | '·' | '⋅' => sign("*"),
        '−' => sign("-"),
        _ if is_greek(first) && text[..at].ends_with(is_greek) => None,
        _ if is_greek(first) => greek_letters(rest),
        // The normaliser would make one token of `x²`.
        _ => [is_raised, is_lowered, is_fraction].into_iter().find_map(|is_in_run| {
            let length = run_length(rest, is_in_run);
            (length > 0).then(|| Edit::new(length, format!(" {} ", &rest[..length])))
        }),
    }
}

/// The letters after the backslash that `text` starts with.
fn command_name(text: &str) -> &str {
    &text[1..=text.bytes().skip(1).take_while(u8::is_ascii_alphabetic).count()]
}

fn command(text: &str) -> Option<Edit> {
    let name = command_name(text);
    let read = COMMANDS.get(name)?;
    let mut rest = &text[1 + name.len()..];
    if matches!(name, "begin" | "end") {
        let has_columns = name == "begin" && (rest.starts_with("{array}") || rest.starts_with("{tabular}"));
        rest = after_group(rest);
        if has_columns {
            rest = after_group(rest);
        }
    } else if (name.ends_with("frac") || name.ends_with("binom"))
        && let digits @ [upper @ b'0'..=b'9', b'0'..=b'9', ..] = rest.trim_start_matches(' ').as_bytes()
    {
        // `\frac12` is one half.
        return Some(Edit::new(text.len() - digits.len() + 1, format!("{read}{} ", char::from(*upper))));
    }
    Some(Edit::new(text.len() - rest.len(), read.as_str()))
}

/// What follows the short `{…}` that `text` starts with, if it starts with one.
fn after_group(text: &str) -> &str {
    const LONGEST: usize = 40;
    let close = text.bytes().take(LONGEST).position(|byte| byte == b'}');
    close.filter(|_| text.starts_with('{')).map_or(text, |close| &text[close + 1..])
}

/// `x^2y` has the tokens of `x^{2}y`.
fn number_before_a_letter(text: &str) -> Option<Edit> {
    let length = 1 + text.bytes().skip(1).take_while(u8::is_ascii_digit).count();
    let is_joined = length > 1 && text.as_bytes().get(length)?.is_ascii_alphabetic();
    is_joined.then(|| Edit::new(length, format!("{} ", &text[..length])))
}

/// One or two letters are symbols. More are a Greek word.
fn greek_letters(text: &str) -> Option<Edit> {
    let letters = &text[..run_length(text, is_greek)];
    if letters.chars().count() > 2 {
        return None;
    }
    let name = |letter: char| match letter {
        'Α'..='Ω' => Some(GREEK[letter as usize - 'Α' as usize]),
        'α'..='ω' => Some(GREEK[letter as usize - 'α' as usize]),
        'ϕ' => Some("phi"),
        'ϵ' => Some("epsilon"),
        _ => None,
    };
    let names: Option<Vec<_>> = letters.chars().map(name).collect();
    Some(Edit::new(letters.len(), format!(" {} ", names?.join(" "))))
}

/// The bytes of the run that `text` starts with. No formula has a long one.
fn run_length(text: &str, is_in_run: fn(char) -> bool) -> usize {
    const LONGEST: usize = 32;
    text.chars().take(LONGEST).take_while(|&c| is_in_run(c)).map(char::len_utf8).sum()
}

fn is_greek(c: char) -> bool {
    ('\u{386}'..='\u{3f5}').contains(&c)
}

fn is_raised(c: char) -> bool {
    matches!(c, '²' | '³' | '¹' | '⁰'..='ⁿ' | 'ʰ'..='ʸ' | 'ˡ'..='ˣ' | 'ᴬ'..='ᵡ' | 'ᶜ' | 'ᶠ' | 'ᶻ')
}

fn is_lowered(c: char) -> bool {
    matches!(c, '₀'..='ₜ' | 'ᵢ'..='ᵪ' | 'ⱼ')
}

fn is_fraction(c: char) -> bool {
    matches!(c, '¼'..='¾' | '⅐'..='⅞')
}
