//! The fuzzers' way into the parsers of this module.

use super::{
    Checksum, Ecosystem, Package, formats::FORMATS, imports, lock::Scope, registry_settings,
};

/// Returns the package, unless a lockfile would be refused for this name or version.
pub fn package(
    ecosystem: Ecosystem,
    name: &str,
    version: &str,
    checksum: Checksum,
) -> Option<Package> {
    Package::new(ecosystem, name, version, &[checksum])
}

/// Parses the files of a project whose lockfile is called `lockfile_name`, and returns the packages that a
/// store could be asked for. `other` is `go.sum`, or a file that names registries.
pub fn pinned_packages(
    lockfile_name: &str,
    [lockfile, manifest, code, other]: [&str; 4],
) -> Vec<Package> {
    let format = FORMATS.iter().find(|it| it.name == lockfile_name).expect("a known lockfile");
    let (ecosystem, settings) = (format.ecosystem, [other.to_owned()]);
    assert!(
        registry_settings::registries_for("@x/a", &settings).iter().all(|it| other.contains(it))
    );
    let lock = (format.parse)(lockfile, other).unwrap_or_default();
    let manifest = if format.manifest_name() == format.name { lockfile } else { manifest };
    let manifest = format.parse_manifest(manifest).unwrap_or_default();
    for import in imports::in_code(ecosystem, code.as_bytes()) {
        let keys = imports::keys_of_import(ecosystem, &import);
        for requirement in keys.iter().filter_map(|key| manifest.requirements.get(key)).flatten() {
            _ = lock.resolve(requirement, &[Scope::everywhere()]);
        }
    }
    let pins = lock.pins.iter();
    pins.filter_map(|pin| Package::new(ecosystem, &pin.name, &pin.version, &pin.checksums))
        .collect()
}
