//! The value of each setting once every source is taken into account.

use std::sync::Arc;

use crate::layer::Layer;
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Source, Stated};
use crate::settings::{AutoApprove, Setting, SettingValue, ShellMode};

/// The value that a setting ends up with.
#[derive(Debug, Clone)]
pub struct ActiveSetting {
    /// Which setting.
    pub setting: Setting,
    value: SettingValue,
    /// The statement that set it; `None` for the default.
    pub origin: Option<Arc<Origin>>,
}

impl ActiveSetting {
    /// A flag replaces the user's value. A project's or a managed value counts only if it is at
    /// least as strict.
    fn among(layers: &[Layer], setting: Setting, notes: &mut Vec<Note>) -> Self {
        let stated = || {
            layers
                .iter()
                .flat_map(|layer| &layer.settings)
                .filter(|each| each.value.0 == setting)
        };
        let strictness = |each: &Stated<(Setting, SettingValue)>| setting.strictness(each.value.1);
        let own = stated()
            .filter(|each| matches!(each.origin.source, Source::User(_) | Source::Inline))
            .max_by_key(|each| (each.origin.source == Source::Inline, strictness(each)));
        // The loosest value narrows nothing, so it never locks a setting.
        let floor = own
            .map_or(setting.strictness(setting.default_value()), strictness)
            .max(1);
        let narrowing = stated()
            .filter(|each| matches!(each.origin.source, Source::Managed(_) | Source::Project(_)))
            .filter(|each| strictness(each) >= floor)
            .max_by_key(|each| (strictness(each), std::cmp::Reverse(&each.origin)));
        let winner = narrowing.or(own);
        let value = winner.map_or(setting.default_value(), |each| each.value.1);
        for loser in stated().filter(|each| each.value.1 != value) {
            let text = match winner {
                Some(winner) => format!("is ignored: {} wins.", winner.origin),
                None => "is ignored: this source can only make a switch stricter.".to_owned(),
            };
            notes.push(loser.origin.note(NoteId::Ignored, text));
        }
        Self {
            setting,
            value,
            origin: winner.map(|each| each.origin.clone()),
        }
    }

    /// The value's name.
    pub fn value(&self) -> &'static str {
        self.value.name()
    }

    /// Whether a managed source keeps the user from loosening it.
    pub fn is_locked(&self) -> bool {
        self.origin
            .as_ref()
            .is_some_and(|origin| origin.source.is_managed())
    }
}

/// Every setting's value.
#[derive(Debug, Clone)]
pub struct Settings([ActiveSetting; Setting::ALL.len()]);

impl Settings {
    pub(crate) fn compose(layers: &[Layer], notes: &mut Vec<Note>) -> Self {
        Self(Setting::ALL.map(|setting| ActiveSetting::among(layers, setting, notes)))
    }

    /// One setting.
    pub fn get(&self, setting: Setting) -> &ActiveSetting {
        self.iter()
            .find(|chosen| chosen.setting == setting)
            .expect("`Setting::ALL` lists every setting")
    }

    /// Whether a true-or-false setting is true.
    pub fn is_on(&self, setting: Setting) -> bool {
        self.get(setting).value == SettingValue::Switch(true)
    }

    /// `shell.mode`.
    pub fn shell_mode(&self) -> ShellMode {
        match self.get(Setting::ShellMode).value {
            SettingValue::Mode(mode) => mode,
            _ => ShellMode::Ask,
        }
    }

    /// `shell.auto_approve`.
    pub fn auto_approve(&self) -> AutoApprove {
        match self.get(Setting::AutoApprove).value {
            SettingValue::Approve(tier) => tier,
            _ => AutoApprove::Off,
        }
    }

    /// Every setting, in the order of the policy file.
    pub fn iter(&self) -> impl Iterator<Item = &ActiveSetting> {
        self.0.iter()
    }
}
