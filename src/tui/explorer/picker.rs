//! Incremental search for a variable, model or run.

use adam_app::options::InputFile;
use adam_core::names::normalize_name;
use adam_model::causal::LinkSide;

use super::{ExploreArgs, Explorer, ExplorerAction, ExplorerMode};
use crate::tui::completion::CompletionCandidate;

pub(super) struct SearchPicker {
    pub kind: PickerKind,
    pub query: String,
    /// Indices into the model's variables, or into `names`.
    pub matches: Vec<usize>,
    pub selected: usize,
    /// The name and description of each model or run.
    pub names: Vec<CompletionCandidate>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PickerKind {
    Focus,
    CausalPaths,
    NewLink,
    Model,
    Run,
}

impl Explorer {
    pub(super) fn open_picker(&mut self, kind: PickerKind, names: Vec<CompletionCandidate>) {
        self.mode = ExplorerMode::Picking(SearchPicker {
            kind,
            query: String::new(),
            matches: Vec::new(),
            selected: 0,
            names,
        });
        self.update_matches();
    }

    pub(super) fn update_matches(&mut self) {
        if let ExplorerMode::Picking(picker) = &mut self.mode {
            let matches_query = |&index: &usize| {
                normalize_name(&format!(
                    "{} {}",
                    picker.names[index].text, picker.names[index].detail
                ))
                .contains(&normalize_name(&picker.query))
            };
            picker.matches = match picker.kind {
                PickerKind::Model | PickerKind::Run => {
                    (0..picker.names.len()).filter(matches_query).collect()
                }
                _ => self.data.model.search_variables(&picker.query),
            };
            picker.selected = 0;
        }
    }

    pub(super) fn accept_selection(&mut self) -> Option<ExplorerAction> {
        let ExplorerMode::Picking(picker) = &self.mode else {
            return None;
        };
        let &index = picker.matches.get(picker.selected)?;
        let get_name = || picker.names[index].text.clone();
        let action = match picker.kind {
            PickerKind::Model => ExplorerAction::Load(ExploreArgs {
                model: Some(InputFile(get_name())),
                ..ExploreArgs::default()
            }),
            PickerKind::Run => ExplorerAction::Load(ExploreArgs {
                run: Some(get_name()),
                ..ExploreArgs::default()
            }),
            PickerKind::NewLink => {
                let ends = if self.side == LinkSide::Causes {
                    [index, self.focus]
                } else {
                    [self.focus, index]
                };
                ExplorerAction::Prefill(
                    self.format_kg_command("link", &ends)
                        + if self.data.model.has_parameters() {
                            "--weight "
                        } else {
                            "--kind promotes"
                        },
                )
            }
            PickerKind::Focus => {
                self.navigate_to(index);
                return None;
            }
            PickerKind::CausalPaths => {
                self.show_paths_to(index);
                return None;
            }
        };
        self.mode = ExplorerMode::Neighbours;
        Some(action)
    }
}
