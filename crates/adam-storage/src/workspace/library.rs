//! Resolves a scenario, world or prompt by name: a file path, a workspace file, or a bundled
//! resource.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits::{self, Limit},
    names,
};
use adam_import::files::{expand_home, read_text};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use super::Workspace;

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static PROMPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/prompts");
const BUILTIN_WORLD: &str = include_str!("../../ontology/world.ttl");
const CRISIS_WORLD: &str = include_str!("../../ontology/crisis-2008.ttl");
const STRUCTURE_WORLD: &str = include_str!("../../ontology/structure.ttl");

/// A kind of resource that can be requested by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    Scenarios,
    Worlds,
}

/// A text and its display name for messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceText {
    pub name: String,
    pub text: String,
    /// The base directory for relative paths; `None` for a bundled resource.
    #[serde(skip)]
    pub directory: Option<PathBuf>,
}

impl SourceText {
    /// Resolves `file` against the base directory. Returns `None` if there is none.
    pub fn resolve_path(&self, file: &str) -> Option<PathBuf> {
        // A scenario that was written on Windows has backslashes.
        Some(
            self.directory
                .as_ref()?
                .join(expand_home(file.replace('\\', "/"))),
        )
    }
}

struct NamedResource {
    name: String,
    origin: ResourceOrigin,
}

enum ResourceOrigin {
    Bundled(&'static str),
    UserFile(PathBuf),
}

impl ResourceKind {
    fn get_label(self) -> &'static str {
        match self {
            Self::Scenarios => "scenario",
            Self::Worlds => "world",
        }
    }

    fn get_size_limit(self) -> Limit {
        match self {
            Self::Scenarios => limits::SCENARIO_BYTES,
            Self::Worlds => limits::WORLD_BYTES,
        }
    }

    pub fn matches_extension(self, path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match self {
            Self::Scenarios => {
                extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
            }
            Self::Worlds => extension.eq_ignore_ascii_case("ttl"),
        }
    }

    fn list_bundled(self) -> Vec<NamedResource> {
        let build_resource = |name: &str, text| NamedResource {
            name: name.to_owned(),
            origin: ResourceOrigin::Bundled(text),
        };
        match self {
            Self::Scenarios => SCENARIOS
                .files()
                .filter_map(|file| {
                    Some(build_resource(
                        &get_file_stem(file.path()),
                        file.contents_utf8()?,
                    ))
                })
                .collect(),
            Self::Worlds => vec![
                build_resource("builtin", BUILTIN_WORLD),
                build_resource("crisis-2008", CRISIS_WORLD),
                build_resource("structure", STRUCTURE_WORLD),
            ],
        }
    }
}

fn get_file_stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Workspace {
    /// Returns the sorted names of the resources of `kind`.
    pub fn list_resource_names(&self, kind: ResourceKind) -> Vec<String> {
        self.index_resources(kind)
            .into_values()
            .map(|resource| resource.name)
            .collect()
    }

    /// Reads the file `name` if it exists, and otherwise the resource of that name.
    pub fn load_resource(&self, kind: ResourceKind, name: &str) -> Result<SourceText, Diagnostic> {
        let path = expand_home(name);
        if path.metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            return read_resource(&path, kind);
        }
        self.load_named_resource(kind, name).unwrap_or_else(|| {
            if name.contains(['/', '.']) {
                return read_resource(&path, kind);
            }
            let hint = names::suggest_name(
                name,
                self.list_resource_names(kind).iter().map(String::as_str),
            );
            Err(Diagnostic::new(format!(
                "there is no {} or file named {}",
                kind.get_label(),
                quote_text(name)
            ))
            .with_hint(hint))
        })
    }

    pub fn load_named_resource(
        &self,
        kind: ResourceKind,
        name: &str,
    ) -> Option<Result<SourceText, Diagnostic>> {
        let resource = self
            .index_resources(kind)
            .remove(&names::normalize_name(name))?;
        Some(match resource.origin {
            ResourceOrigin::Bundled(text) => Ok(SourceText {
                name: resource.name,
                text: text.to_owned(),
                directory: None,
            }),
            ResourceOrigin::UserFile(path) => read_resource(&path, kind),
        })
    }

    /// Returns the stored spelling of the resource `name`.
    pub fn find_canonical_name(&self, kind: ResourceKind, name: &str) -> Option<String> {
        Some(
            self.index_resources(kind)
                .remove(&names::normalize_name(name))?
                .name,
        )
    }

    pub fn is_bundled(&self, kind: ResourceKind, name: &str) -> bool {
        kind.list_bundled()
            .iter()
            .any(|resource| names::normalize_name(&resource.name) == names::normalize_name(name))
    }

    /// Returns the existing or prospective path of the user's resource `name`. Fails if `name` is
    /// invalid.
    pub fn resolve_user_path(&self, kind: ResourceKind, name: &str) -> Result<PathBuf, Diagnostic> {
        if let Some(NamedResource {
            origin: ResourceOrigin::UserFile(path),
            ..
        }) = self
            .index_resources(kind)
            .remove(&names::normalize_name(name))
        {
            return Ok(path);
        }
        let is_allowed = |c: char| c.is_alphanumeric() || " -_".contains(c);
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(is_allowed)
            || name.len() > 100
        {
            let diagnostic = Diagnostic::new(format!(
                "{} cannot be a {}'s name",
                quote_text(name),
                kind.get_label()
            ));
            return Err(diagnostic
                .with_hint("Use up to 100 letters, digits, spaces, hyphens and underscores."));
        }
        let extension = if kind == ResourceKind::Worlds {
            "ttl"
        } else {
            "yaml"
        };
        Ok(self
            .root
            .join(format!("{}s/{name}.{extension}", kind.get_label())))
    }

    /// Returns the path for a new resource `name`. Fails if the name is in use.
    pub fn resolve_unused_path(
        &self,
        kind: ResourceKind,
        name: &str,
    ) -> Result<PathBuf, Diagnostic> {
        if self.find_canonical_name(kind, name).is_some() {
            let diagnostic = Diagnostic::new(format!(
                "there is already a {} named {}, and none is ever overwritten",
                kind.get_label(),
                quote_text(name)
            ));
            return Err(diagnostic.with_hint("Choose another name."));
        }
        self.resolve_user_path(kind, name)
    }

    /// Loads the user's override of a bundled prompt, if there is one.
    pub fn load_prompt_override(&self, file: &str) -> Result<Option<SourceText>, Diagnostic> {
        let path = self.root.join("prompts").join(file);
        let read_override = || {
            Ok(SourceText {
                name: path.display().to_string(),
                text: read_text(&path, limits::SETTINGS_BYTES)?,
                directory: None,
            })
        };
        path.exists().then(read_override).transpose()
    }

    /// Returns the user's override of a prompt, or else the bundled text.
    pub fn load_prompt_text(&self, file: &str) -> Result<String, Diagnostic> {
        let get_bundled_text = || {
            PROMPTS
                .get_file(file)
                .and_then(|file| file.contents_utf8())
                .unwrap_or_default()
                .to_owned()
        };
        Ok(self
            .load_prompt_override(file)?
            .map_or_else(get_bundled_text, |source| source.text))
    }

    /// Returns the resources by normalized name. A workspace file overrides a bundled resource of
    /// the same name.
    fn index_resources(&self, kind: ResourceKind) -> BTreeMap<String, NamedResource> {
        let bundled = kind.list_bundled().into_iter();
        let directory = fs::read_dir(self.root.join(format!("{}s", kind.get_label())));
        let user_files = directory
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| kind.matches_extension(path));
        bundled
            .chain(user_files.map(|path| NamedResource {
                name: get_file_stem(&path),
                origin: ResourceOrigin::UserFile(path),
            }))
            .map(|resource| (names::normalize_name(&resource.name), resource))
            .collect()
    }
}

fn read_resource(path: &Path, kind: ResourceKind) -> Result<SourceText, Diagnostic> {
    Ok(SourceText {
        name: path.display().to_string(),
        text: read_text(path, kind.get_size_limit())?,
        directory: path.parent().map(Path::to_owned),
    })
}
