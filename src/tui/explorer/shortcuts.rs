//! Single-letter shortcuts, which open a picker or prefill an edit command.

use adam_model::causal::NodeId;
use adam_render::format::format_significant;

use super::{Explorer, ExplorerAction, picker::PickerKind};
use crate::tui::completion::CompletionCandidate;

impl Explorer {
    pub(super) fn handle_shortcut(
        &mut self,
        letter: char,
        runs: &[CompletionCandidate],
    ) -> Option<ExplorerAction> {
        let build_link_command = |verb: &str| {
            let link = self.get_selected_link()?;
            Some(self.format_kg_command(verb, &[link.cause, link.effect]))
        };
        match letter {
            '/' | 'f' => self.open_picker(PickerKind::Focus, Vec::new()),
            'c' => self.open_picker(PickerKind::CausalPaths, Vec::new()),
            'a' => self.open_picker(PickerKind::NewLink, Vec::new()),
            'm' => self.open_picker(
                PickerKind::Model,
                self.data
                    .models
                    .iter()
                    .map(|name| CompletionCandidate::new(name, ""))
                    .collect(),
            ),
            'r' => self.open_picker(PickerKind::Run, runs.to_vec()),
            'l' => self.show_loss_paths(),
            'e' => {
                let link = self.get_selected_link()?;
                let command = build_link_command("link")?;
                let term = if link.terms.len() > 1 {
                    "--term 1 "
                } else {
                    ""
                };
                let weight = link.terms[0].mechanisms.first().map(|mechanism| {
                    format!(
                        "--{} {}",
                        mechanism.get_weight().map_or("threshold", |_| "weight"),
                        format_significant(mechanism.get_coefficient(), 3).replace(',', "")
                    )
                });
                return Some(ExplorerAction::Prefill(
                    command + term + &weight.unwrap_or("--confidence ".to_owned()),
                ));
            }
            'x' => return Some(ExplorerAction::Prefill(build_link_command("unlink")?)),
            'v' => {
                return Some(ExplorerAction::Prefill(
                    self.format_kg_command("set", &[self.focus]) + "--",
                ));
            }
            'n' => return Some(ExplorerAction::Prefill(self.format_kg_command("add", &[]))),
            'X' => {
                return Some(ExplorerAction::Prefill(
                    self.format_kg_command("remove", &[self.focus]),
                ));
            }
            'u' => return Some(ExplorerAction::Send(self.format_kg_command("undo", &[]))),
            'q' => return Some(ExplorerAction::Close),
            _ => {}
        }
        None
    }

    /// Formats a `kg` command for this model and the variables `ids`, with a trailing space.
    pub(super) fn format_kg_command(&self, verb: &str, ids: &[NodeId]) -> String {
        let words = [
            vec![verb],
            self.data.model.get_names(ids),
            vec!["--model", &self.data.name],
        ]
        .concat();
        format!("/kg {} ", shlex::try_join(words).unwrap_or_default())
    }
}
