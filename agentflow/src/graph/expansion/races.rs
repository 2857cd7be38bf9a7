//! Finds write races, at compile time.
//!
//! rustc interprets this slowly, so it never loops over pairs of nodes. It keeps a bit set of the
//! writers of each field, and tests a node's mates against that a word at a time.

use super::message::Message;
use crate::state::{FieldInfo, writes::Fields};

/// More fields than this are not named in a message.
const MOST_NAMED: usize = 4;

/// One node of a [`Crowd`].
pub struct Writer {
    pub name: &'static str,
    /// What its function may write, and what its `#[on_error]` may.
    pub writes: [Fields; 2],
    /// Those that can share a step with it, among the writers up to and including itself.
    pub mates: &'static [u64],
}

/// `N` nodes, some of which can share a step.
pub struct Crowd<const N: usize> {
    state: &'static str,
    fields: &'static [FieldInfo],
    writers: &'static [Writer; N],
    /// For each writer, the one to report it with.
    rivals: [Option<usize>; N],
}

/// The writers so far of one field, or of every field.
#[derive(Clone, Copy)]
struct Claim<const WORDS: usize> {
    writers: [u64; WORDS],
    /// Those in a race that has been reported. One more writer beside them is the same mistake.
    blamed: [u64; WORDS],
}

#[derive(Clone, Copy)]
enum Clash {
    None,
    Reported,
    With(usize),
}

impl<const WORDS: usize> Claim<WORDS> {
    const EMPTY: Self = Self { writers: [0; WORDS], blamed: [0; WORDS] };

    const fn add(&mut self, node: usize) {
        self.writers[node / 64] |= 1 << (node % 64);
    }

    const fn blame(&mut self, node: usize) {
        self.blamed[node / 64] |= 1 << (node % 64);
    }

    /// Looks for one of `mates` among the writers, and blames all that are.
    const fn clash(&mut self, mates: &[u64]) -> Clash {
        let (mut clash, mut word) = (Clash::None, 0);
        while word < mates.len() {
            let rivals = self.writers[word] & mates[word];
            if rivals & self.blamed[word] != 0 {
                clash = Clash::Reported;
            } else if rivals != 0 && matches!(clash, Clash::None) {
                clash = Clash::With(word * 64 + rivals.trailing_zeros() as usize);
            }
            self.blamed[word] |= rivals;
            word += 1;
        }
        clash
    }
}

impl Clash {
    /// Keeps the first rival that is news, and gives whether there was a race at all.
    const fn note(self, rival: &mut Option<usize>) -> bool {
        if let (Self::With(other), None) = (self, *rival) {
            *rival = Some(other);
        }
        !matches!(self, Self::None)
    }
}

impl Writer {
    const fn writes_all(&self) -> bool {
        matches!(self.writes, [Fields::All, _] | [_, Fields::All])
    }

    const fn writes(&self, field: usize) -> bool {
        lists(&self.writes[0], field) || lists(&self.writes[1], field)
    }
}

const fn lists(fields: &Fields, field: usize) -> bool {
    match fields {
        Fields::All => true,
        Fields::None => false,
        Fields::With(first, rest) => {
            let (mut found, mut rest) = (*first == field, *rest);
            while let Fields::With(next, further) = rest {
                (found, rest) = (found || *next == field, further);
            }
            found
        }
    }
}

impl<const N: usize> Crowd<N> {
    /// `FIELDS` is the number of `fields`, and `WORDS` that of the words in a set of `N`.
    pub const fn new<const FIELDS: usize, const WORDS: usize>(
        state: &'static str,
        fields: &'static [FieldInfo],
        writers: &'static [Writer; N],
    ) -> Self {
        let mut crowd = Self { state, fields, writers, rivals: [None; N] };
        let mut first_plain = 0;
        while first_plain < FIELDS && fields[first_plain].has_reducer {
            first_plain += 1;
        }
        if first_plain == FIELDS {
            return crowd;
        }

        let mut by_field = [Claim::<WORDS>::EMPTY; FIELDS];
        // The writers of every field, and the writers of any field without a reducer.
        let (mut wide, mut any) = (Claim::<WORDS>::EMPTY, Claim::<WORDS>::EMPTY);
        let mut node = 0;
        while node < N {
            let (writer, rival) = (&writers[node], &mut crowd.rivals[node]);
            let mut races = false;
            if writer.writes_all() {
                wide.add(node);
                any.add(node);
                if any.clash(writer.mates).note(rival) {
                    wide.clash(writer.mates);
                    wide.blame(node);
                    races = true;
                }
            } else {
                let [mut list, mut second_list] = writer.writes;
                loop {
                    if let Fields::None = list {
                        (list, second_list) = (second_list, Fields::None);
                    }
                    let Fields::With(field, rest) = list else { break };
                    if !fields[field].has_reducer {
                        let claim = &mut by_field[field];
                        claim.add(node);
                        any.add(node);
                        if claim.clash(writer.mates).note(rival)
                            | wide.clash(writer.mates).note(rival)
                        {
                            claim.blame(node);
                            races = true;
                        }
                    }
                    list = *rest;
                }
            }
            if races {
                any.blame(node);
            }
            node += 1;
        }
        crowd
    }

    /// The writer to report with `node`, if any, and what to say.
    pub const fn race(&self, node: usize) -> Option<(usize, Message)> {
        let Some(rival) = self.rivals[node] else { return None };
        let (first, second) = (&self.writers[rival], &self.writers[node]);
        let mut message = Message::new();
        if rival == node {
            message.push(&["write race: `", first.name, "` can get several items in one step, "]);
            message.push(&["and each of its tasks may write "]);
        } else {
            message.push(&["write race: `", first.name, "` and `", second.name]);
            message.push(&["` can run in the same step, and both may write "]);
        }
        let several = self.name_fields(first, second, &mut message) > 1;
        let (subject, object) = if several {
            ("these fields have", "each field")
        } else {
            ("the field has", "the field")
        };
        message.push(&["\nnote: ", subject, " no reducer, so only one task of a step may write"]);
        message.push(&[if several { " each" } else { " it" }]);
        let mut both: &[&Writer] = &[first, second];
        while let [writer, rest @ ..] = both {
            if !matches!(writer.writes[1], Fields::None) {
                message.push(&[
                    "\nnote: what its `#[on_error]` may write counts for `",
                    writer.name,
                    "`",
                ]);
            }
            both = if rival == node { &[] } else { rest };
        }
        let wide = if first.writes_all() { first } else { second };
        if wide.writes_all() {
            message.push(&[
                "\nhelp: narrow `",
                wide.name,
                "`, which may write every field, to those it needs",
            ]);
            message.push(&[": `Update![", self.state, ": field, ..]`"]);
        } else {
            message.push(&[
                "\nhelp: take ",
                object,
                " out of a node's `Update![",
                self.state,
                ": ..]`",
            ]);
        }
        message.push(&[
            "\nhelp: or give ",
            object,
            " a reducer, such as `#[reducer(append)]` or `#[reducer(last)]`",
        ]);
        Some((rival, message))
    }

    /// Lists the fields without a reducer that both may write, and counts them.
    const fn name_fields(&self, first: &Writer, second: &Writer, message: &mut Message) -> usize {
        let (mut field, mut count) = (0, 0);
        while field < self.fields.len() && count <= MOST_NAMED {
            let FieldInfo { name, has_reducer, .. } = self.fields[field];
            if !has_reducer && first.writes(field) && second.writes(field) {
                match count {
                    0 => message.push(&["`", name, "`"]),
                    MOST_NAMED => message.push(&[" and more"]),
                    _ => message.push(&[", `", name, "`"]),
                }
                count += 1;
            }
            field += 1;
        }
        count
    }
}
