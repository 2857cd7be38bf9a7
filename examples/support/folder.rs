//! Read-only tools for one folder. Every path is opened through `cap-std`, which refuses those that
//! lead out of it, by `..`, from the root, or through a link.

use agentflow::{agent::Tool, prelude::*};
use cap_std::{ambient_authority, fs::Dir};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_LINES: usize = 400;
const MAX_MATCHES: usize = 100;
const MAX_MATCH_BYTES: usize = 300;

pub fn tools(root: PathBuf) -> Result<[Tool; 3]> {
    let folder = Arc::new(Folder { dir: Dir::open_ambient_dir(&root, ambient_authority())?, root });
    Ok([
        tool(&folder, "list_files", "Lists a folder. Names of folders end in /.", Folder::list),
        tool(&folder, "read_file", "Reads up to 400 lines of a text file.", Folder::read),
        tool(&folder, "search", "Finds the lines that hold a text, in any case.", Folder::search),
    ])
}

fn tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
    folder: &Arc<Folder>,
    name: &str,
    description: &str,
    work: fn(&Folder, A) -> Result<String>,
) -> Tool {
    let folder = folder.clone();
    Tool::new(name, description, move |arguments| {
        let folder = folder.clone();
        async move { tokio::task::spawn_blocking(move || work(&folder, arguments)).await? }
    })
}

struct Folder {
    dir: Dir,
    root: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// A relative path. Leave it out for the top folder.
    #[serde(default)]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// A relative path.
    path: String,
    /// The first line to give.
    #[serde(default)]
    from_line: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Plain text, not a pattern.
    text: String,
}

impl Folder {
    fn list(&self, List { path }: List) -> Result<String> {
        let mut names = Vec::new();
        for entry in self.dir.read_dir(Path::new(".").join(path))? {
            let entry = entry?;
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            names.push(format!("{}{slash}", entry.file_name().display()));
        }
        names.sort();
        Ok(at_most(MAX_LINES, names.into_iter()))
    }

    fn read(&self, Read { path, from_line }: Read) -> Result<String> {
        let text = self.text(path.as_ref())?;
        let lines = (1..).zip(text.lines()).skip(from_line.saturating_sub(1));
        Ok(at_most(MAX_LINES, lines.map(|(number, line)| format!("{number}: {line}"))))
    }

    /// Passes over hidden files, and those that git ignores.
    fn search(&self, Search { text }: Search) -> Result<String> {
        let wanted = text.to_lowercase();
        let files = ignore::WalkBuilder::new(&self.root).sort_by_file_name(Ord::cmp).build();
        let matches = files.flatten().flat_map(|file| {
            let path = file.path().strip_prefix(&self.root).unwrap_or(file.path());
            let text = self.text(path).unwrap_or_default();
            let found = (1..).zip(text.lines()).filter(|it| it.1.to_lowercase().contains(&wanted));
            let shown = found.map(|(number, line)| {
                let line = &line[..line.floor_char_boundary(MAX_MATCH_BYTES)];
                format!("{}:{number}: {line}", path.display())
            });
            shown.take(MAX_MATCHES + 1).collect::<Vec<_>>()
        });
        Ok(at_most(MAX_MATCHES, matches))
    }

    fn text(&self, path: &Path) -> Result<String> {
        let metadata = self.dir.metadata(path)?;
        // A pipe or a device might never end.
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err(format!("it is not a file of at most {MAX_FILE_BYTES} bytes").into());
        }
        Ok(self.dir.read_to_string(path)?)
    }
}

fn at_most(most: usize, mut lines: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<String> = lines.by_ref().take(most).collect();
    shown.extend(lines.next().map(|_| "[there is more]".to_owned()));
    if shown.is_empty() { "[nothing]".to_owned() } else { shown.join("\n") }
}
