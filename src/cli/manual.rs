//! `completions` and `manpages`, which are made from the same definitions as `--help`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, Exit};

#[derive(clap::Subcommand)]
pub enum Manual {
    /// Print a shell's completions for dedupd
    #[command(after_help = "Example: dedupd completions bash > ~/.local/share/bash-completion/completions/dedupd")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    #[command(after_help = "Example: dedupd manpages ~/.local/share/man/man1")]
    Manpages {
        /// The folder to write them to
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Manual {
    pub fn execute(self) -> Result<Exit> {
        match self {
            Self::Completions { shell } => {
                // The generator panics if a write fails, as to a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "dedupd", &mut script);
                io::stdout().write_all(&script)?;
            }
            Self::Manpages { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .context(folder.display().to_string())?,
        }
        Ok(Exit::Yes)
    }
}
