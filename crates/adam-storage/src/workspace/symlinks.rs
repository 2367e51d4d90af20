//! Keeps a workspace's symlinks through a restore, by replacing what they point to.
//!
//! A target may be on another file system, so its new contents are first copied to a scratch
//! directory on that one, and its old contents to the workspace. That leaves only renames, which
//! are written to a journal, so that they can be replayed after a crash.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{PendingFile, create_private_directory, pending_file::get_parent_directory};

/// The journal directory in the workspace root. It holds the two lists below and the old contents.
const JOURNAL: &str = ".symlinks";
const RENAMES: &str = "renames.json";
const SCRATCH_DIRECTORIES: &str = "scratch.json";
const SCRATCH_PREFIX: &str = ".tmp-adam-restore-";

struct WorkspaceSymlink {
    /// Its path from the workspace's root.
    name: PathBuf,
    /// Canonical, though it need not exist.
    target: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct PendingRename {
    from: PathBuf,
    to: PathBuf,
}

struct RenamePlanner<'a> {
    root: &'a Path,
    staged: &'a Path,
    renames: Vec<PendingRename>,
    scratch_directories: Vec<PathBuf>,
    /// The names of the symlinks whose targets are replaced.
    replaced: Vec<PathBuf>,
}

/// Puts in `staged` each symlink of the workspace that it has a file or directory for, and journals
/// the renames that move the new contents in and the old ones to `outgoing`. Changes neither the
/// workspace nor a target.
pub fn prepare_renames(root: &Path, staged: &Path, outgoing: &Path) -> io::Result<()> {
    let parts = list_entries(staged)?;
    let mut symlinks = Vec::new();
    for part in &parts {
        find_symlinks(root, staged, part, &mut symlinks)?;
    }
    if symlinks.is_empty() {
        return Ok(());
    }
    let journal = root.join(JOURNAL);
    for directory in ["previous", "discarded"] {
        create_private_directory(&journal.join(directory))?;
    }
    let mut planner = RenamePlanner {
        root,
        staged,
        renames: Vec::new(),
        scratch_directories: Vec::new(),
        replaced: Vec::new(),
    };
    planner.stage_symlinks(&symlinks, &parts)?;
    for part in parts {
        if symlinks.iter().any(|link| link.name.starts_with(&part)) {
            let previous = journal.join("previous").join(&part);
            planner.copy_previous(&part, &previous)?;
            planner.add_rename(root.join(&part), journal.join("discarded").join(&part));
            planner.add_rename(previous, outgoing.join(&part));
        }
    }
    write_list(&journal.join(RENAMES), &planner.renames)
}

/// Carries out the journal's renames. It may be repeated after a crash.
pub fn apply_renames(root: &Path) -> io::Result<()> {
    let path = root.join(JOURNAL).join(RENAMES);
    if !path.exists() {
        return Ok(());
    }
    let mut directories = std::collections::BTreeSet::new();
    for PendingRename { from, to } in read_list(&path)? {
        // Where `to` exists the rename is done, and `from` may be the new file by now.
        if from.symlink_metadata().is_ok() && to.symlink_metadata().is_err() {
            fs::rename(&from, &to)?;
        }
        directories.insert(get_parent_directory(&to).to_owned());
    }
    for directory in directories {
        File::open(directory)?.sync_all()?;
    }
    fs::remove_file(path)?;
    File::open(root.join(JOURNAL))?.sync_all()
}

/// Removes the journal and scratch directories of a completed or uncommitted restore.
pub fn remove_journal(root: &Path) {
    let journal = root.join(JOURNAL);
    for directory in read_list::<PathBuf>(&journal.join(SCRATCH_DIRECTORIES)).unwrap_or_default() {
        fs::remove_dir_all(directory).ok();
    }
    fs::remove_dir_all(journal).ok();
}

/// Collects the symlinks at or under `name` for which `staged` has an entry of the same type,
/// innermost first.
fn find_symlinks(
    root: &Path,
    staged: &Path,
    name: &Path,
    symlinks: &mut Vec<WorkspaceSymlink>,
) -> io::Result<()> {
    let path = root.join(name);
    let Ok(incoming) = staged.join(name).metadata() else {
        return Ok(());
    };
    let target = resolve_symlink(&path);
    let contains_workspace = target
        .as_ref()
        .is_some_and(|target| root.starts_with(target));
    if contains_workspace || path.exists() && path.is_dir() != incoming.is_dir() {
        return Ok(());
    }
    if path.is_dir() {
        for entry in list_entries(&staged.join(name))? {
            find_symlinks(root, staged, &name.join(entry), symlinks)?;
        }
    }
    symlinks.extend(target.map(|target| WorkspaceSymlink {
        name: name.to_owned(),
        target,
    }));
    Ok(())
}

/// Returns the target of `path`, or `None` unless `path` is a symlink whose target's directory
/// exists.
fn resolve_symlink(path: &Path) -> Option<PathBuf> {
    let target = path.parent()?.join(path.read_link().ok()?);
    target.canonicalize().ok().or_else(|| {
        let directory = target.parent()?.canonicalize().ok()?;
        Some(directory.join(target.file_name()?))
    })
}

impl RenamePlanner<'_> {
    fn add_rename(&mut self, from: PathBuf, to: PathBuf) {
        self.renames.push(PendingRename { from, to });
    }

    fn stage_symlinks(
        &mut self,
        symlinks: &[WorkspaceSymlink],
        parts: &[PathBuf],
    ) -> io::Result<()> {
        // Compared before any entry of `staged` becomes a symlink.
        let mut actions = Vec::new();
        for (index, link) in symlinks.iter().enumerate() {
            let incoming = self.staged.join(&link.name);
            match self.find_other_name(index, symlinks, parts) {
                // Its target is restored under that name. If the two differ, they are not linked.
                Some(other) if !has_same_contents(&incoming, &self.staged.join(&other)) => {}
                Some(_) => actions.push((link, false)),
                None => actions.push((link, !has_same_contents(&incoming, &link.target))),
            }
        }
        for (link, replaces_target) in actions {
            let incoming = self.staged.join(&link.name);
            if replaces_target {
                self.stage_target(link).map_err(|cause| {
                    let context =
                        format!("{} links to {}", link.name.display(), link.target.display());
                    io::Error::new(cause.kind(), format!("{context}: {cause}"))
                })?;
            }
            match incoming.is_dir() {
                true => fs::remove_dir_all(&incoming)?,
                false => fs::remove_file(&incoming)?,
            }
            symlink(self.root.join(&link.name).read_link()?, &incoming)?;
        }
        Ok(())
    }

    /// Returns the name under which the target of `symlinks[index]` is already restored, because it
    /// lies in the workspace or in another symlink's target. Of two symlinks with the same target,
    /// the first restores it.
    fn find_other_name(
        &self,
        index: usize,
        symlinks: &[WorkspaceSymlink],
        parts: &[PathBuf],
    ) -> Option<PathBuf> {
        let target = &symlinks[index].target;
        let workspace_name = target.strip_prefix(self.root).ok();
        let workspace_name =
            workspace_name.filter(|name| parts.iter().any(|part| name.starts_with(part)));
        workspace_name.map(Path::to_owned).or_else(|| {
            symlinks
                .iter()
                .enumerate()
                .find_map(|(other_index, other)| {
                    let rest = target.strip_prefix(&other.target).ok()?;
                    (other_index < index || other.target != *target)
                        .then(|| other.name.iter().chain(rest).collect())
                })
        })
    }

    /// Stages the new contents of `link.target`. For a directory, only its entries are replaced,
    /// because it may be a mount point.
    fn stage_target(&mut self, link: &WorkspaceSymlink) -> io::Result<()> {
        let target = &link.target;
        let is_directory = target.is_dir();
        let parent = if is_directory {
            target
        } else {
            get_parent_directory(target)
        };
        let scratch = parent.join(format!("{SCRATCH_PREFIX}{:016x}", fastrand::u64(..)));
        self.scratch_directories.push(scratch.clone());
        let list = self.root.join(JOURNAL).join(SCRATCH_DIRECTORIES);
        write_list(&list, &self.scratch_directories)?;
        create_private_directory(&scratch)?;

        let new = scratch.join("new");
        let old = scratch.join("old");
        copy_tree(&self.staged.join(&link.name), &new)?;
        if is_directory {
            create_private_directory(&old)?;
            for entry in list_entries(target)? {
                // Renaming a directory writes to it.
                if target.join(&entry).symlink_metadata()?.is_dir() {
                    rustix::fs::access(target.join(&entry), rustix::fs::Access::WRITE_OK)?;
                }
                self.add_rename(target.join(&entry), old.join(&entry));
            }
            for entry in list_entries(&new)? {
                self.add_rename(new.join(&entry), target.join(&entry));
            }
        } else {
            if let Ok(existing) = target.metadata() {
                fs::set_permissions(&new, existing.permissions())?;
                self.add_rename(target.clone(), old);
            }
            self.add_rename(new, target.clone());
        }
        self.replaced.push(link.name.clone());
        File::open(scratch)?.sync_all()
    }

    /// Copies `name` as it is now, with the contents of the targets that will be replaced.
    fn copy_previous(&self, name: &Path, copy: &Path) -> io::Result<()> {
        let path = self.root.join(name);
        let leads_to_replaced = self.replaced.iter().any(|link| link.starts_with(name));
        match resolve_symlink(&path) {
            Some(target) if !leads_to_replaced => symlink(target, copy),
            _ if path.is_dir() => {
                create_private_directory(copy)?;
                for entry in list_entries(&path)? {
                    self.copy_previous(&name.join(&entry), &copy.join(&entry))?;
                }
                File::open(copy)?.sync_all()
            }
            Some(target) if !target.exists() => symlink(target, copy),
            Some(target) => copy_tree(&target, copy),
            None => copy_tree(&path, copy),
        }
    }
}

/// Returns the sorted names in `directory`, without the scratch directories and the lake's drafts.
fn list_entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name();
        if name != ".drafts"
            && !name
                .as_encoded_bytes()
                .starts_with(SCRATCH_PREFIX.as_bytes())
        {
            names.push(PathBuf::from(name));
        }
    }
    names.sort();
    Ok(names)
}

fn has_same_contents(first: &Path, second: &Path) -> bool {
    let compare_contents = || -> io::Result<bool> {
        if !first.is_dir() {
            return Ok(first.metadata()?.len() == second.metadata()?.len()
                && fs::read(first)? == fs::read(second)?);
        }
        let names = list_entries(first)?;
        Ok(names == list_entries(second)?
            && names
                .iter()
                .all(|name| has_same_contents(&first.join(name), &second.join(name))))
    };
    compare_contents().unwrap_or(false)
}

/// Copies a tree. Files are hard-linked within a file system, symlinks are preserved, and sockets
/// are skipped.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        return symlink(from.read_link()?, to);
    }
    if kind.is_dir() {
        create_private_directory(to)?;
        for entry in list_entries(from)? {
            copy_tree(&from.join(&entry), &to.join(&entry))?;
        }
    } else if !kind.is_file() || fs::hard_link(from, to).is_ok() {
        return Ok(());
    } else {
        fs::copy(from, to)?;
    }
    File::open(to)?.sync_all()
}

fn write_list(path: &Path, items: &[impl Serialize]) -> io::Result<()> {
    let file = PendingFile::create_private(path)?;
    serde_json::to_writer(file.as_file(), items)?;
    file.persist_file(true)
}

fn read_list<T: DeserializeOwned>(path: &Path) -> io::Result<Vec<T>> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
