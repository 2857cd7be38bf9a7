//! A graph as the user wrote it. Every part keeps its tokens, so that any check can underline it.

use super::text::source_text;
use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Expr, Ident, Token, Visibility, ext::IdentExt, token};

pub struct Graph {
    pub attributes: GraphAttributes,
    pub visibility: Visibility,
    pub name: Ident,
    pub state: TokenStream,
    pub deps: Option<TokenStream>,
    pub starts: Vec<Start>,
    pub nodes: Vec<Node>,
    pub strays: Vec<Stray>,
    /// Whether some rule could not be read. Verdicts on the whole graph would then be guesses.
    pub incomplete: bool,
    /// The names in the rules that could not be read, any of which may be meant as a node.
    pub unread_names: Vec<String>,
}

#[derive(Default)]
pub struct GraphAttributes {
    pub docs: Vec<Attribute>,
    /// `#[allow(..)]` and its kin, for the expressions in the rules.
    pub lints: Vec<Attribute>,
    pub aliases: Vec<String>,
}

pub struct Start {
    pub keyword: Ident,
    pub target: Target,
}

/// A rule that has been refused. Its edges still count, so that their nodes are not stranded.
pub struct Stray {
    /// The node that it is a second rule for, or `None` to count it as one for `START`.
    pub from: Option<usize>,
    pub target: Target,
}

/// A node, and the rule that declares it.
pub struct Node {
    pub ident: Ident,
    /// The path after `=`.
    pub function: Option<TokenStream>,
    /// The type of its item.
    pub item: Option<TokenStream>,
    pub attributes: Attributes,
    pub target: Target,
    /// Whether its declaration is at fault, so that a call to its function would only add errors.
    pub faulty: bool,
}

impl Node {
    pub fn name(&self) -> String {
        name_of(&self.ident)
    }
}

pub fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

#[derive(Default)]
pub struct Attributes {
    pub docs: Vec<Attribute>,
    pub join: Option<Span>,
    pub retry: Option<Expr>,
    pub timeout: Option<Expr>,
    pub concurrency: Option<Expr>,
    pub on_error: Option<Expr>,
    /// `#[on_error(f, panics)]`.
    pub recovers_panics: bool,
    pub spawn: bool,
    pub memo: bool,
    pub subgraphs: Vec<syn::Type>,
    pub aliases: Vec<(String, Span)>,
    pub allow_reruns: bool,
    pub allow_endless: bool,
}

impl Attributes {
    pub fn has_policy(&self) -> bool {
        [&self.retry, &self.timeout, &self.concurrency, &self.on_error]
            .iter()
            .any(|it| it.is_some())
    }
}

pub enum Target {
    Edge(Edge),
    End,
    /// `[t, t, ..]`. An empty block is an empty list.
    All(Span, Vec<Target>),
    /// An `if`, its `else if`s and its `else`.
    If(Vec<Branch>, Option<Box<Target>>),
    Match(Match),
    For(Box<For>),
    /// `todo!()` or another macro that never returns.
    Panic(TokenStream),
    /// Something that has been reported.
    Broken,
}

pub struct Edge {
    pub to: Ident,
    pub item: Option<TokenStream>,
    /// The index of the node, once `check` has found it.
    pub node: Option<usize>,
}

pub struct Branch {
    pub keyword: Token![if],
    pub condition: TokenStream,
    pub target: Target,
}

pub struct Match {
    pub keyword: Token![match],
    pub scrutinee: TokenStream,
    pub braces: token::Brace,
    pub arms: Vec<Arm>,
}

pub struct Arm {
    /// With its guard.
    pub pattern: TokenStream,
    pub arrow: Token![=>],
    pub target: Target,
    /// The target's last token, after which rustc suggests to put a missing arm.
    pub end: Span,
}

pub struct For {
    pub keyword: Token![for],
    pub pattern: TokenStream,
    pub items: TokenStream,
    pub body: Target,
    pub otherwise: Option<Target>,
}

/// An edge to a node or to `END`, with the conditions that it stands under, outermost first.
pub struct Link<'a> {
    pub edge: Option<&'a Edge>,
    pub conditions: Vec<String>,
}

impl Target {
    pub fn links(&self) -> Vec<Link<'_>> {
        let otherwise = || "else".to_owned();
        let parts: Vec<(String, &Target)> = match self {
            Target::Edge(edge) => return vec![Link { edge: Some(edge), conditions: Vec::new() }],
            Target::End => return vec![Link { edge: None, conditions: Vec::new() }],
            Target::Panic(_) | Target::Broken => return Vec::new(),
            Target::All(_, targets) => return targets.iter().flat_map(Target::links).collect(),
            Target::If(branches, last) => {
                let branches = branches.iter().map(|it| (source_text(&it.condition), &it.target));
                branches.chain(last.as_deref().map(|target| (otherwise(), target))).collect()
            }
            Target::Match(choice) => {
                choice.arms.iter().map(|arm| (source_text(&arm.pattern), &arm.target)).collect()
            }
            Target::For(each) => {
                let head =
                    format!("for {} in {}", source_text(&each.pattern), source_text(&each.items));
                let last = each.otherwise.as_ref().map(|target| (otherwise(), target));
                [(head, &each.body)].into_iter().chain(last).collect()
            }
        };
        let mut links = Vec::new();
        for (condition, target) in parts {
            for mut link in target.links() {
                link.conditions.insert(0, condition.clone());
                links.push(link);
            }
        }
        links
    }

    pub fn for_each_edge(&mut self, visit: &mut impl FnMut(&mut Edge)) {
        let children: Vec<&mut Target> = match self {
            Target::Edge(edge) => return visit(edge),
            Target::End | Target::Panic(_) | Target::Broken => return,
            Target::All(_, targets) => targets.iter_mut().collect(),
            Target::If(branches, otherwise) => branches
                .iter_mut()
                .map(|it| &mut it.target)
                .chain(otherwise.as_deref_mut())
                .collect(),
            Target::Match(choice) => choice.arms.iter_mut().map(|arm| &mut arm.target).collect(),
            Target::For(each) => [&mut each.body].into_iter().chain(&mut each.otherwise).collect(),
        };
        for child in children {
            child.for_each_edge(visit);
        }
    }
}

impl Graph {
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        let starts = self.starts.iter().map(|start| &start.target);
        starts.chain(self.nodes.iter().map(|node| &node.target))
    }

    pub fn for_each_edge(&mut self, mut visit: impl FnMut(&mut Edge)) {
        let starts = self.starts.iter_mut().map(|start| &mut start.target);
        let nodes = self.nodes.iter_mut().map(|node| &mut node.target);
        let strays = self.strays.iter_mut().map(|stray| &mut stray.target);
        for target in starts.chain(nodes).chain(strays) {
            target.for_each_edge(&mut visit);
        }
    }
}
