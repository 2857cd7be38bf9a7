use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};
use tempfile::TempDir;

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| agentflow_tests::example("link_audit").get_program().into());

struct Site(TempDir);

impl Site {
    fn with(files: &[(&str, &str)]) -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::create_dir_all(site.path("sub")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(site.path(name), text).unwrap());
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("site").join(name)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&*PROGRAM);
        command.arg(self.path("")).arg("--db").arg(self.0.path().join("audit.db"));
        command
    }

    /// The exit code, the output and the progress.
    fn audit(&self, flags: &[&str]) -> (i32, String, String) {
        let output = self.command().args(flags).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }
}

#[test]
fn reports_broken_links_and_anchors_with_file_and_line() {
    let index = "# Top\n[ok](sub/Café%20menu.md#déjà-vu-1) [web](https://example.org/x) `[code](no.md)`\n\n\
                 ![gone](missing.png)\n[self](#nowhere-at-all) [up](/index.md#top) [html](#Spot)\n\n\
                 <a name=\"Spot\" href=\"lost.html\">x</a>\n\n[ref]: sub/absent.txt\n";
    let menu = "\u{feff}# Déjà vu\r\n## Déjà *vu*\r\n[back](../index.md#bottom)\r\n";
    let (code, output, progress) =
        Site::with(&[("index.md", index), ("sub/Café menu.md", menu)]).audit(&[]);
    let expected = r##"index.md:4: "missing.png" leads to no file
index.md:5: "#nowhere-at-all" leads to no such anchor
index.md:7: "lost.html" leads to no file
index.md:9: "sub/absent.txt" leads to no file
sub/Café menu.md:3: "../index.md#bottom" leads to no such anchor
Markdown files: 2, problems: 5
"##;
    assert_eq!((code, &*output), (1, expected));
    assert!(progress.ends_with("checked 2 of 2 files\n"), "{progress}");
}

#[test]
fn combining_accents_and_old_line_ends_read_like_any_others() {
    let page = "# Cafe\u{301}\r\r[fine](#cafe\u{301}) [not](gone.txt)\r";
    let (_, output, _) = Site::with(&[("a.md", page)]).audit(&[]);
    assert_eq!(output, "a.md:3: \"gone.txt\" leads to no file\nMarkdown files: 1, problems: 1\n");
}

#[test]
fn anchors_are_named_and_found_as_on_github() {
    let cases = [
        ("## Setup", "setup Setup SETUP user-content-setup TOP", "set-up"),
        ("## Основы", "Основы основы %D0%9E%D1%81%D0%BD%D0%BE%D0%B2%D1%8B", "osnovy"),
        ("## ΟΔΟΣ", "οδος ΟΔΟΣ", "οδοι"),
        ("# A\n# a\n# A 1\n# a", "a A-1 a-1-1 a-2", "a-3"),
        ("<a name=\"Faq\"></a>\n\n# FAQ", "faq Faq", "faq-1"),
        ("# Area in m² ½ １", "area-in-m--１", "area-in-m²-½-１"),
        ("# Tool ![build](https://example.org/b.svg)", "tool-", "tool-build"),
        ("# GET /users/{id}", "get-usersid", "get-users"),
        ("# Install {#how}", "install-how how", "install"),
        ("<h2 align=\"center\"><b>Q</b> &amp; &Auml;</h2>", "q--ä", "q-amp-auml"),
        ("<!-- <h2>Old</h2> -->\n\n# 🌊 `a_b` & c", "-a_b--c", "old"),
    ];
    for (headings, right, wrong) in cases {
        let links = right.split(' ').chain([wrong]).map(|it| format!("[x](page.md#{it}) "));
        let index = links.collect::<String>() + "[source](page.md?plain=1#L1)";
        let (_, output, _) = Site::with(&[("index.md", &index), ("page.md", headings)]).audit(&[]);
        let expected = format!("index.md:1: \"page.md#{wrong}\" leads to no such anchor");
        assert!(output.starts_with(&expected) && output.contains("problems: 1\n"), "{output}");
    }
}

#[test]
fn fixes_keep_letters_readable_and_encode_what_would_break_the_link() {
    let broken = "# Основы\n# हिंदी भाषा\n[a](#Оснвоы) [b](#हिंदी-भाष) [c](Обзро%20(1)%C2%A0é.md)";
    let site = Site::with(&[("index.md", broken), ("Обзор (1)\u{a0}é.md", "")]);
    let (_, output, _) = site.audit(&[]);
    assert!(output.contains("mean \"#основы\"?") && output.contains("\"#हिंदी-भाषा\"?"), "{output}");
    assert_eq!((site.audit(&["--approve"]).0, site.audit(&[]).0), (0, 0));
    let fixed =
        "# Основы\n# हिंदी भाषा\n[a](#основы) [b](#हिंदी-भाषा) [c](Обзор%20%281%29%C2%A0é.md)";
    assert_eq!(fs::read_to_string(site.path("index.md")).unwrap(), fixed);
}

#[test]
fn an_empty_folder_is_fine_and_a_missing_one_is_named() {
    let site = Site::with(&[]);
    let (code, output, _) = site.audit(&[]);
    assert_eq!((code, &*output), (0, "Markdown files: 0, problems: 0\n"));
    fs::remove_dir_all(site.path("")).unwrap();
    let (code, _, message) = site.audit(&[]);
    assert!(code == 2 && message.starts_with("link_audit: cannot open the folder "), "{message}");
}

#[cfg(unix)]
#[test]
fn an_unreadable_file_is_reported_and_the_rest_are_checked() {
    let site = Site::with(&[("z.md", "[x](gone.txt)")]);
    std::os::unix::fs::symlink("nowhere", site.path("a.md")).unwrap();
    let (code, output, _) = site.audit(&[]);
    assert!(code == 1 && output.starts_with("a.md: cannot be read: "), "{output}");
    assert!(output.contains("z.md:1: \"gone.txt\" leads to no file"), "{output}");
}

#[test]
fn fixes_are_applied_only_once_a_later_invocation_approves() {
    let broken = "\u{feff}[guied.md](guied.md#setup \"guied.md\")\r\n[b](guide.md#setpu)\r\n";
    let site = Site::with(&[("index.md", broken), ("guide.md", "# Setup")]);
    assert_eq!(site.audit(&["--approve"]).0, 2);

    let (code, output, _) = site.audit(&[]);
    assert!(code == 1 && output.contains("did you mean \"guide.md#setup\"?"), "{output}");
    assert_eq!(fs::read_to_string(site.path("index.md")).unwrap(), broken);

    assert_eq!(site.audit(&["--approve"]).0, 0);
    let fixed = "\u{feff}[guied.md](guide.md#setup \"guied.md\")\r\n[b](guide.md#setup)\r\n";
    assert_eq!(fs::read_to_string(site.path("index.md")).unwrap(), fixed);
    assert_eq!((site.audit(&["--approve"]).0, site.audit(&[]).0), (2, 0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_fix_that_cannot_be_written_blocks_no_later_audit() {
    // Not even root can make the new copy here: its path would be longer than the system allows.
    let site = Site::with(&[]);
    let mut folder = site.path("sub").canonicalize().unwrap();
    while let room @ 2.. = 4089 - folder.as_os_str().len() {
        folder.push("d".repeat(room.min(200) - 1));
    }
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("a.md"), "# Setup\n[x](#setpu)").unwrap();
    let first = site.audit(&[]).1;
    for _ in 0..2 {
        let (code, _, message) = site.audit(&["--approve"]);
        assert!(code == 2 && message.contains("cannot fix "), "{message}");
    }
    assert_eq!(site.audit(&[]).1, first);
}

#[test]
fn a_killed_audit_goes_on_from_its_last_step() {
    let site = Site::with(&[]);
    for n in 0..3000 {
        fs::write(site.path(&format!("{n}.md")), "[x](nowhere/x.txt)\n\nSome *text*.\n").unwrap();
    }
    let mut child = site.command().stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap() == "checked 128 of 3000 files"));
    child.kill().unwrap();
    child.wait().unwrap();

    let (_, resumed, progress) = site.audit(&[]);
    assert!(
        progress.starts_with("going on from step ") && !progress.contains("checked 64 "),
        "{progress}"
    );
    assert_eq!(resumed, site.audit(&[]).1);
}
