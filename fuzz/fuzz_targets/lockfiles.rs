//! Whatever a lockfile, a manifest or a source file holds, the review goes on, and a store is asked only for
//! names and versions that are safe in a path.

#![no_main]

use review_core::{
    Review, async_trait,
    dependencies::{
        CacheAccess, Contents, DependencyStore, Ecosystem, Package, Registry, StoreError,
    },
    fuzzing,
    reviewer::{ToolCall, ToolLoop, Turn},
    source::Memory,
    testing::{Clock, ScriptedModel},
};
use review_fuzz::{CLEAN, is_sampled, path, run};

/// A lockfile, its manifest, a source file, and one more file that is read with them.
const PROJECTS: [[&str; 4]; 7] = [
    ["go.mod", "unused", "a.go", "go.sum"],
    ["yarn.lock", "package.json", "a.js", ".yarnrc.yml"],
    ["pnpm-lock.yaml", "package.json", "a.js", ".npmrc"],
    ["package-lock.json", "package.json", "a.js", ".npmrc"],
    ["Cargo.lock", "Cargo.toml", "a.rs", "unused"],
    ["uv.lock", "pyproject.toml", "a.py", "unused"],
    ["poetry.lock", "pyproject.toml", "a.py", "unused"],
];

fn assert_is_safe(package: &Package) {
    for part in package.name().split('/').chain([package.version()]) {
        assert!(!part.is_empty() && !part.starts_with('.'));
        assert!(part.bytes().all(|it| it.is_ascii_alphanumeric() || b"@-_.~+!".contains(&it)));
    }
}

struct Store;

#[async_trait]
impl DependencyStore for Store {
    async fn cached(
        &self,
        package: &Package,
        _: CacheAccess,
    ) -> Result<Option<Contents>, StoreError> {
        assert_is_safe(package);
        Ok(None)
    }

    fn registry(&self, _: Ecosystem) -> Option<Registry> {
        Some(Registry::new("https://registry.invalid"))
    }
}

// The first byte chooses the project. A `§` separates the texts of its four files.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((first, texts)) = input.split_at_checked(1) else { return };
    let names = PROJECTS[usize::from(first.as_bytes()[0].wrapping_sub(b'0')) % PROJECTS.len()];
    let mut texts = texts.split('§');
    let texts = std::array::from_fn(|_| texts.next().unwrap_or_default());
    fuzzing::pinned_packages(names[0], texts).iter().for_each(assert_is_safe);
    if !is_sampled(input) {
        return;
    }
    let mut source = Memory::new();
    for (name, text) in names.into_iter().zip(texts) {
        source = match name.starts_with("a.") {
            true => source.added(path(name), format!("{text}\n")),
            false => source.unchanged(path(name), text).trusted(path(name), text),
        };
    }
    let call = ToolCall::new("1", "list_files", r#"{"dependency": "a"}"#);
    let model = ScriptedModel::new([Turn::calling(vec![call]), Turn::new(CLEAN)].map(Ok));
    let review = Review::new(source, Clock::new()).reviewer(ToolLoop::new(model.clone()));
    run(review.dependencies(Store));
    if let Some(chat) = model.chats().get(1) {
        assert!(chat.exchanges[0].results[0].starts_with("Error: "));
    }
});
