//! Reads a crate's modules, and follows each path in them to the module that defines what it names.

use std::collections::{BTreeMap, BTreeSet};

use syn::{Item, UseTree, visit::Visit};

/// The one module that may use a platform's own.
pub const REGISTRATION: &str = "platforms";

pub type ModulePath = Vec<String>;

#[derive(Default)]
pub struct Modules(BTreeMap<ModulePath, Module>);

#[derive(Default)]
struct Module {
    defines: BTreeSet<String>,
    /// By the name that it gives, each imported path as it is written.
    imports: BTreeMap<String, Vec<String>>,
    globs: Vec<Vec<String>>,
    /// The paths in its types and expressions.
    mentions: Vec<Vec<String>>,
}

impl Modules {
    /// `read` gives the text of a file, by its path from the crate's `src`.
    pub fn read(read: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut modules = Self::default();
        modules.add(Vec::new(), parse(read("lib.rs"), "lib"), read);
        modules
    }

    fn add(&mut self, path: ModulePath, items: Vec<Item>, read: &dyn Fn(&str) -> Option<String>) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if child.attrs.iter().any(is_for_tests) => {}
                Item::Mod(child) => {
                    let path = [&path[..], &[child.ident.to_string()]].concat();
                    let stem = path.join("/");
                    let from_file = || {
                        parse(read(&format!("{stem}.rs")).or_else(|| read(&format!("{stem}/mod.rs"))), &stem)
                    };
                    self.add(path, child.content.map_or_else(from_file, |(_, items)| items), read);
                }
                item => {
                    module.defines.extend(name_of(&item));
                    module.visit_item(&item);
                }
            }
        }
        self.0.insert(path, module);
    }

    /// Each pair is a module and one that it uses. The crate's root and its facades only re-export, and are left out.
    pub fn uses(&self) -> Vec<(ModulePath, ModulePath)> {
        let users = self
            .0
            .iter()
            .filter(|(path, module)| !path.is_empty() && (path.len() > 1 || !module.is_facade()));
        let uses = users.flat_map(|(path, module)| {
            let written = module.imports.values().chain(&module.globs).chain(&module.mentions);
            written.filter_map(|written| Some((path.clone(), self.resolve(path, written, 0)?)))
        });
        uses.collect()
    }

    /// Absent for a name from another crate, and for a local variable.
    fn resolve(&self, from: &ModulePath, written: &[String], depth: usize) -> Option<ModulePath> {
        let Some((first, rest)) = written.split_first() else { return Some(from.clone()) };
        let (module, child) = (self.0.get(from).filter(|_| depth < 32)?, [&from[..], &written[..1]].concat());
        let onward = |next: &ModulePath| self.resolve(next, rest, depth + 1).or(Some(next.clone()));
        let through = |import: &[String], rest| self.resolve(from, &[import, rest].concat(), depth + 1);
        match first.as_str() {
            "crate" => onward(&Vec::new()),
            "self" => onward(from),
            "super" => onward(&from[..from.len().checked_sub(1)?].into()),
            // What the registration hands on counts as its own.
            _ if *from == [REGISTRATION] && depth > 0 => Some(from.clone()),
            _ if self.0.contains_key(&child) => onward(&child),
            _ if module.defines.contains(first) => Some(from.clone()),
            _ => match module.imports.get(first) {
                Some(import) if import[0] == *first => None,
                Some(import) => through(import, rest),
                None => module
                    .globs
                    .iter()
                    .find_map(|glob| self.resolve(&through(glob, &[])?, written, depth + 1)),
            },
        }
    }
}

impl Module {
    fn is_facade(&self) -> bool {
        self.defines.is_empty() && self.imports.is_empty()
    }

    fn add_imports(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()][..usize::from(name != "self")]].concat();
        match tree {
            UseTree::Path(path) => {
                self.add_imports(&[prefix, &[path.ident.to_string()]].concat(), &path.tree)
            }
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_imports(prefix, tree)),
            UseTree::Name(name) => {
                let path = with(&name.ident);
                self.imports.insert(path[path.len() - 1].clone(), path);
            }
            UseTree::Rename(name) => _ = self.imports.insert(name.rename.to_string(), with(&name.ident)),
            UseTree::Glob(_) => self.globs.push(prefix.into()),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_imports(&[], &item.tree);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mentions.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

fn parse(text: Option<String>, module: &str) -> Vec<Item> {
    let text = text.unwrap_or_else(|| panic!("the module {module} has no file"));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("the module {module} does not parse: {error}")).items
}

fn is_for_tests(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|it| it == "test")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}
