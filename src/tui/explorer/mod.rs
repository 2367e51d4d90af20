//! The explorer pane's state and key handling. [`view`] renders it.
//!
//! The pane never modifies a model. For an edit, it prefills a command for the user to complete.

mod picker;
mod shortcuts;
#[cfg(test)]
mod tests;
mod view;

use adam_app::{options::InputFile, services::explorer_view::ExplorerView, views::graph};
use adam_core::diagnostic::Diagnostic;
use adam_model::causal::{CausalLink, CausalPath, LinkSide, NodeId};
use adam_render::Block;
use clap::Args;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use self::picker::SearchPicker;
use super::completion::CompletionCandidate;

#[derive(Clone, Debug, Default, PartialEq, Args)]
pub struct ExploreArgs {
    /// Where to begin
    #[arg(value_name = "VARIABLE")]
    pub variable: Vec<String>,
    /// Show the causal paths from there to this variable
    #[arg(long, value_name = "VARIABLE", requires = "variable")]
    pub to: Option<String>,
    /// A model's name or file [default: the world]
    #[arg(long, value_name = "MODEL")]
    pub model: Option<InputFile>,
    /// Show how far this run moved each variable, and the causal paths of its loss
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
}

/// An action that the explorer requests from the chat.
#[derive(Debug, PartialEq)]
pub enum ExplorerAction {
    Close,
    Load(ExploreArgs),
    /// Insert this text in the input for the user to complete.
    Prefill(String),
    Send(String),
}

pub struct Explorer {
    data: ExplorerView,
    focus: NodeId,
    /// The previously focused variables, oldest first.
    focus_history: Vec<NodeId>,
    side: LinkSide,
    causes: LinkList,
    effects: LinkList,
    mode: ExplorerMode,
    /// The outcome of the last command, until the next key.
    pub notice: Option<Block>,
    /// The clickable regions of the last frame.
    targets: Vec<ClickTarget>,
}

/// The links on one side of the focused variable.
#[derive(Default)]
struct LinkList {
    /// Indices into the model's links, strongest first.
    links: Vec<usize>,
    /// An index into `links`.
    selected: usize,
}

impl LinkList {
    fn get_selected(&self) -> Option<&usize> {
        self.links.get(self.selected)
    }
}

enum ExplorerMode {
    Neighbours,
    Picking(SearchPicker),
    CausalPaths(CausalPathList),
}

struct CausalPathList {
    title: String,
    paths: Vec<ListedPath>,
    path_index: usize,
    link_index: usize,
}

struct ListedPath {
    /// The first variable, which `path` does not give if it has no links.
    start: NodeId,
    path: CausalPath,
}

struct ClickTarget {
    row: usize,
    columns: std::ops::Range<usize>,
    side: LinkSide,
    index: usize,
}

const MAX_CAUSAL_PATHS: usize = 20;
const PAGE_SIZE: isize = 10;

fn offset_index(index: usize, delta: isize, count: usize) -> usize {
    index
        .saturating_add_signed(delta)
        .min(count.saturating_sub(1))
}

impl Explorer {
    /// Opens the explorer. Without a variable, it starts at the run's causal paths, or else at the
    /// variable of highest degree.
    pub fn new(data: ExplorerView, args: &ExploreArgs) -> Result<Self, Diagnostic> {
        let model = &data.model;
        let graph = data.model.get_graph();
        let find_variable = |name: &Option<String>| {
            name.as_ref()
                .map(|name| {
                    model.resolve_variable(name).or_else(|diagnostic| {
                        model
                            .search_variables(name)
                            .first()
                            .copied()
                            .ok_or(diagnostic)
                    })
                })
                .transpose()
        };
        let first = Some(args.variable.join(" ")).filter(|name| !name.is_empty());
        let from = find_variable(&first)?;
        let to = find_variable(&args.to)?;
        let find_max_degree = || {
            (0..graph.get_node_count()).rev().max_by_key(|&id| {
                graph.get_incoming_edges(id).len() + graph.get_outgoing_edges(id).len()
            })
        };
        let focus = from
            .or_else(|| data.causal_paths.first()?.last().copied())
            .or_else(find_max_degree)
            .unwrap_or(0);
        let mut explorer = Self {
            data,
            focus,
            focus_history: Vec::new(),
            side: LinkSide::Causes,
            causes: LinkList::default(),
            effects: LinkList::default(),
            mode: ExplorerMode::Neighbours,
            notice: None,
            targets: Vec::new(),
        };
        explorer.set_focus(focus);
        match to {
            Some(to) => explorer.show_paths_to(to),
            None if from.is_none() => explorer.show_loss_paths(),
            None => {}
        }
        Ok(explorer)
    }

    /// Returns the arguments that reload the current model and run.
    pub fn build_reload_args(&self) -> ExploreArgs {
        ExploreArgs {
            model: Some(InputFile(self.data.name.clone())),
            run: self.data.run.clone(),
            ..ExploreArgs::default()
        }
    }

    /// Replaces the model with a newer version, keeping the focus and selection if they still
    /// exist.
    pub fn replace_model(&mut self, data: ExplorerView) {
        let old_model = std::mem::replace(&mut self.data, data).model;
        let remap_id = |id: NodeId| {
            self.data
                .model
                .find_by_exact_name(&old_model.variables[id].name)
        };
        let end = self
            .get_link_list(self.side)
            .get_selected()
            .and_then(|&link| remap_id(self.side.get_endpoint(&old_model.links[link])));
        let mut history: Vec<NodeId> = self
            .focus_history
            .iter()
            .chain([&self.focus])
            .filter_map(|&id| remap_id(id))
            .collect();
        let focus = history.pop().unwrap_or(0);
        self.focus_history = history;
        self.set_focus(focus);
        end.inspect(|&end| self.select_link(self.side, end));
    }

    fn get_link_list(&self, side: LinkSide) -> &LinkList {
        match side {
            LinkSide::Causes => &self.causes,
            LinkSide::Effects => &self.effects,
        }
    }

    fn get_link_list_mut(&mut self, side: LinkSide) -> &mut LinkList {
        match side {
            LinkSide::Causes => &mut self.causes,
            LinkSide::Effects => &mut self.effects,
        }
    }

    fn set_focus(&mut self, id: NodeId) {
        self.focus = id;
        self.mode = ExplorerMode::Neighbours;
        let build_list = |side| LinkList {
            links: self.data.model.list_adjacent_links(side, id),
            selected: 0,
        };
        self.causes = build_list(LinkSide::Causes);
        self.effects = build_list(LinkSide::Effects);
        if self.get_link_list(self.side).links.is_empty() {
            self.side = if self.causes.links.is_empty() {
                LinkSide::Effects
            } else {
                LinkSide::Causes
            };
        }
    }

    fn navigate_to(&mut self, id: NodeId) {
        self.focus_history
            .extend((id != self.focus).then_some(self.focus));
        self.set_focus(id);
    }

    /// Selects the link on one side that ends at a variable, if there is one.
    fn select_link(&mut self, side: LinkSide, end: NodeId) {
        if let Some(index) = self
            .get_link_list(side)
            .links
            .iter()
            .position(|&link| side.get_endpoint(&self.data.model.links[link]) == end)
        {
            self.side = side;
            self.get_link_list_mut(side).selected = index;
        }
    }

    fn navigate_back(&mut self) {
        if let Some(previous) = self.focus_history.pop() {
            let departed = self.focus;
            self.set_focus(previous);
            [LinkSide::Effects, LinkSide::Causes]
                .into_iter()
                .for_each(|side| self.select_link(side, departed));
        }
    }

    /// Returns the link whose details are displayed.
    fn get_selected_link(&self) -> Option<&CausalLink> {
        let position = match &self.mode {
            ExplorerMode::CausalPaths(path_list) => path_list
                .paths
                .get(path_list.path_index)?
                .path
                .links
                .get(path_list.link_index),
            _ => self.get_link_list(self.side).get_selected(),
        };
        Some(&self.data.model.links[*position?])
    }

    fn follow_selected_link(&mut self) {
        if let Some(end) = self
            .get_selected_link()
            .map(|link| self.side.get_endpoint(link))
        {
            self.navigate_to(end);
        }
    }

    /// Shows the causal paths between the focus and `other`, in whichever direction they exist.
    fn show_paths_to(&mut self, other: NodeId) {
        let model = &self.data.model;
        let (cause, effect) = if model.get_graph().mark_ancestors(&[other])[self.focus] {
            (self.focus, other)
        } else {
            (other, self.focus)
        };
        let summary = model.summarize_paths(cause, effect, MAX_CAUSAL_PATHS);
        let title = graph::describe_net_effect(model, cause, effect, &summary);
        self.mode = ExplorerMode::CausalPaths(CausalPathList {
            title,
            paths: summary
                .paths
                .into_iter()
                .map(|path| ListedPath { start: cause, path })
                .collect(),
            path_index: 0,
            link_index: 0,
        });
    }

    fn show_loss_paths(&mut self) {
        let model = &self.data.model;
        let build_path = |variable_ids: &Vec<NodeId>| {
            Some(ListedPath {
                start: *variable_ids.first()?,
                path: model.build_path(
                    variable_ids
                        .windows(2)
                        .map(|pair| model.find_link_index(pair[0], pair[1]))
                        .collect::<Option<_>>()?,
                ),
            })
        };
        let paths: Vec<_> = self
            .data
            .causal_paths
            .iter()
            .filter_map(build_path)
            .collect();
        if !paths.is_empty() {
            self.mode = ExplorerMode::CausalPaths(CausalPathList {
                title: "The causal paths of the run's loss, largest loss first.".to_owned(),
                paths,
                path_index: 0,
                link_index: 0,
            });
        }
    }

    pub fn move_selection(&mut self, delta: isize) {
        match &mut self.mode {
            ExplorerMode::Neighbours => {
                let list = self.get_link_list_mut(self.side);
                list.selected = offset_index(list.selected, delta, list.links.len());
            }
            ExplorerMode::Picking(picker) => {
                picker.selected = offset_index(picker.selected, delta, picker.matches.len())
            }
            ExplorerMode::CausalPaths(path_list) => {
                path_list.path_index =
                    offset_index(path_list.path_index, delta, path_list.paths.len());
                path_list.link_index = 0;
            }
        }
    }

    /// Selects the clicked item, or activates it if already selected. `row` and `column` are
    /// relative to the pane.
    pub fn handle_click(&mut self, row: usize, column: usize) -> Option<ExplorerAction> {
        let &ClickTarget { side, index, .. } = self
            .targets
            .iter()
            .find(|target| target.row == row && target.columns.contains(&column))?;
        let selected = match &mut self.mode {
            ExplorerMode::Neighbours => &mut self.get_link_list_mut(side).selected,
            ExplorerMode::Picking(picker) => &mut picker.selected,
            ExplorerMode::CausalPaths(path_list) => {
                path_list.link_index = if path_list.path_index == index {
                    path_list.link_index
                } else {
                    0
                };
                &mut path_list.path_index
            }
        };
        let was_selected = std::mem::replace(selected, index) == index;
        let was_on_side = !matches!(self.mode, ExplorerMode::Neighbours)
            || std::mem::replace(&mut self.side, side) == side;
        (was_selected && was_on_side).then(|| self.handle_key(KeyCode::Enter.into(), &[]))?
    }

    /// Handles `key`. `runs` lists the candidates for the run picker.
    pub fn handle_key(
        &mut self,
        key: KeyEvent,
        runs: &[CompletionCandidate],
    ) -> Option<ExplorerAction> {
        self.notice = None;
        match (key.code, &mut self.mode) {
            _ if key
                .modifiers
                .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {}
            (KeyCode::Up, _) => self.move_selection(-1),
            (KeyCode::Down, _) => self.move_selection(1),
            (KeyCode::PageUp, _) => self.move_selection(-PAGE_SIZE),
            (KeyCode::PageDown, _) => self.move_selection(PAGE_SIZE),
            (KeyCode::Esc, ExplorerMode::Neighbours | ExplorerMode::CausalPaths(_)) => {
                return Some(ExplorerAction::Close);
            }
            (KeyCode::Esc, _)
            | (KeyCode::Backspace | KeyCode::Char('b'), ExplorerMode::CausalPaths(_)) => {
                self.mode = ExplorerMode::Neighbours
            }
            (KeyCode::Enter | KeyCode::Tab, ExplorerMode::Picking(_)) => {
                return self.accept_selection();
            }
            (code, ExplorerMode::Picking(picker)) => {
                match code {
                    KeyCode::Char(c) => picker.query.push(c),
                    KeyCode::Backspace => _ = picker.query.pop(),
                    _ => return None,
                }
                self.update_matches();
            }
            (code @ (KeyCode::Left | KeyCode::Right), ExplorerMode::CausalPaths(path_list)) => {
                path_list.link_index = offset_index(
                    path_list.link_index,
                    if code == KeyCode::Left { -1 } else { 1 },
                    path_list.paths.get(path_list.path_index)?.path.links.len(),
                );
            }
            (KeyCode::Enter, ExplorerMode::CausalPaths(path_list)) => {
                let start = path_list.paths.get(path_list.path_index)?.start;
                let (cause, effect) = self
                    .get_selected_link()
                    .map_or((start, start), |link| (link.cause, link.effect));
                self.navigate_to(effect);
                self.select_link(LinkSide::Causes, cause);
            }
            (code @ (KeyCode::Left | KeyCode::Right), _) => {
                let side = if code == KeyCode::Left {
                    LinkSide::Causes
                } else {
                    LinkSide::Effects
                };
                if std::mem::replace(&mut self.side, side) == side {
                    self.follow_selected_link();
                }
            }
            (KeyCode::Enter, _) => self.follow_selected_link(),
            (KeyCode::Backspace | KeyCode::Char('b'), _) => self.navigate_back(),
            (KeyCode::Char(letter), _) => return self.handle_shortcut(letter, runs),
            _ => {}
        }
        None
    }
}
