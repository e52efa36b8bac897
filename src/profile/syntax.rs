//! How families of programming languages write comments and string literals.

use serde::{Deserialize, Serialize};

/// Stored with each source file by its position in this list, so add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Syntax {
    /// Nothing is stripped, since a wrong guess would drop code.
    Unknown,
    C,
    Rust,
    JavaScript,
    Php,
    Css,
    Python,
    Shell,
    Sql,
    Lua,
    Haskell,
    Lisp,
    Erlang,
    Markup,
}

pub struct Rules {
    pub line_comments: &'static [&'static str],
    /// Line comments that count only at the start of a word, as `#` must in `${#list}`.
    pub word_comments: &'static [&'static str],
    pub block_comments: &'static [(&'static str, &'static str)],
    pub blocks_nest: bool,
    /// Longer openers come first.
    pub strings: &'static [Quote],
}

pub struct Quote {
    pub open: &'static str,
    pub close: &'static str,
    pub escapes: bool,
    pub reach: Reach,
}

/// How far a literal can run. An opener with no closer in reach is ordinary punctuation.
#[derive(PartialEq)]
pub enum Reach {
    /// One character, which tells `'a'` from a lifetime, a prime or a digit separator.
    Character,
    Line,
    File,
}

const fn quote(mark: &'static str, reach: Reach) -> Quote {
    Quote { open: mark, close: mark, escapes: true, reach }
}

const fn raw(open: &'static str, close: &'static str) -> Quote {
    Quote { open, close, escapes: false, reach: Reach::File }
}

const DOUBLE: Quote = quote("\"", Reach::Line);
const SINGLE: Quote = quote("'", Reach::Line);
const CHARACTER: Quote = quote("'", Reach::Character);
const LONG: Quote = quote("\"", Reach::File);
const TRIPLE: Quote = quote("\"\"\"", Reach::File);
const NONE: Rules =
    Rules { line_comments: &[], word_comments: &[], block_comments: &[], blocks_nest: false, strings: &[] };
const SLASHES: Rules = Rules { line_comments: &["//"], block_comments: &[("/*", "*/")], ..NONE };

impl Syntax {
    /// From a file extension or a language's name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim_start_matches('.').to_ascii_lowercase().as_str() {
            "c" | "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "ipp" | "cu" | "cuda" | "java" | "cs"
            | "c#" | "csharp" | "c-sharp" | "go" | "kt" | "kts" | "kotlin" | "scala" | "swift" | "objective-c"
            | "mm" | "zig" | "proto" => Self::C,
            "rs" | "rust" => Self::Rust,
            "js" | "mjs" | "cjs" | "jsx" | "javascript" | "ts" | "tsx" | "typescript" | "dart" | "groovy" | "sol"
            | "solidity" => Self::JavaScript,
            "php" => Self::Php,
            "css" | "scss" | "less" => Self::Css,
            "py" | "pyi" | "pyx" | "python" | "jl" | "julia" => Self::Python,
            "sh" | "bash" | "zsh" | "shell" | "rb" | "ruby" | "pl" | "pm" | "perl" | "r" | "ex" | "exs" | "elixir"
            | "tcl" | "cmake" | "mk" | "makefile" | "dockerfile" | "ps1" | "powershell" | "yaml" | "yml" | "toml" => {
                Self::Shell
            }
            "sql" => Self::Sql,
            "lua" => Self::Lua,
            "hs" | "haskell" | "elm" => Self::Haskell,
            "lisp" | "el" | "clj" | "clojure" | "scm" | "scheme" => Self::Lisp,
            "erl" | "erlang" => Self::Erlang,
            "xml" | "xsl" | "vue" => Self::Markup,
            _ => return None,
        })
    }

    /// `Shell` has YAML and makefiles among its languages.
    pub fn has_meaningful_indentation(self) -> bool {
        matches!(self, Self::Unknown | Self::Python | Self::Shell | Self::Haskell)
    }

    pub fn rules(self) -> Rules {
        match self {
            Self::Unknown => NONE,
            Self::C => {
                Rules { strings: const { &[TRIPLE, raw("R\"(", ")\""), raw("`", "`"), DOUBLE, CHARACTER] }, ..SLASHES }
            }
            Self::Rust => Rules {
                blocks_nest: true,
                strings: const { &[raw("r##\"", "\"##"), raw("r#\"", "\"#"), raw("r\"", "\""), LONG, CHARACTER] },
                ..SLASHES
            },
            Self::JavaScript => Rules { strings: const { &[quote("`", Reach::File), DOUBLE, SINGLE] }, ..SLASHES },
            Self::Php => {
                Rules { word_comments: &["# "], strings: const { &[LONG, quote("'", Reach::File)] }, ..SLASHES }
            }
            Self::Css => Rules { line_comments: &[], strings: &[DOUBLE, SINGLE], ..SLASHES },
            Self::Python => Rules {
                line_comments: &["#"],
                strings: const { &[TRIPLE, quote("'''", Reach::File), DOUBLE, SINGLE] },
                ..NONE
            },
            Self::Shell => Rules { word_comments: &["#"], strings: &[DOUBLE, SINGLE], ..NONE },
            Self::Sql => Rules { line_comments: &["--"], strings: const { &[raw("'", "'"), DOUBLE] }, ..SLASHES },
            Self::Lua => Rules {
                line_comments: &["--"],
                block_comments: &[("--[[", "]]")],
                strings: const { &[raw("[[", "]]"), DOUBLE, SINGLE] },
                ..NONE
            },
            Self::Haskell => Rules {
                word_comments: &["--"],
                block_comments: &[("{-", "-}")],
                blocks_nest: true,
                strings: &[DOUBLE, CHARACTER],
                ..NONE
            },
            Self::Lisp => Rules { line_comments: &[";"], strings: &[LONG], ..NONE },
            Self::Erlang => Rules { line_comments: &["%"], strings: &[DOUBLE], ..NONE },
            Self::Markup => Rules { block_comments: &[("<!--", "-->")], ..NONE },
        }
    }
}
