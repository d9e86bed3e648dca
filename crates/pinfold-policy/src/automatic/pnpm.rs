//! Pnpm chooses its store by trying a hard link into the folder above it. That folder holds
//! programs on `PATH` and stays closed, so pnpm would start a second store inside the project.

use super::collector::Collector;
use super::toolchains::Location;
use crate::git::read_small;
use crate::network::NetworkPolicy;

const VARIABLES: [&str; 2] = ["npm_config_store_dir", "pnpm_config_store_dir"];
const USUAL_STORE: Location = &["$PNPM_HOME/store", "{data}/pnpm/store"];
const SETTINGS: [(&str, &str); 2] = [(".npmrc", "store-dir"), ("pnpm-workspace.yaml", "storeDir")];

impl Collector<'_> {
    /// Names the usual store, if it is granted and nothing has chosen another.
    pub(crate) fn name_pnpm_store(&self, network: &mut NetworkPolicy) {
        let Some((store, _)) = self.locate(USUAL_STORE) else {
            return;
        };
        let is_granted = self
            .entries
            .iter()
            .any(|entry| entry.role.is_grant() && entry.root == store);
        let is_set = |name: &&str| {
            self.context.variable(name).is_some()
                || network.variables.iter().any(|(each, _)| each == name)
        };
        let is_in_settings = |(file, key): &(&str, &str)| {
            read_small(&self.context.project.join(file))
                .is_some_and(|text| String::from_utf8_lossy(&text).contains(key))
        };
        if is_granted
            && !VARIABLES.iter().any(is_set)
            && !SETTINGS.iter().any(is_in_settings)
            && self.context.project.join("pnpm-lock.yaml").exists()
            && !self.context.project.join(".pnpm-store").exists()
        {
            let store = store.to_string_lossy();
            network
                .variables
                .extend(VARIABLES.map(|name| (name, store.to_string())));
        }
    }
}
