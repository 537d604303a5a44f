//! The store's configuration and caches.

use melbis_wire::source::{self as wire, Cache};
use serde::Serialize;
use serde_json::Value;

use crate::prelude::*;

/// Show the store's config.json, with secrets masked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    #[serde(rename = "reload")]
    _reload: Option<bool>,
}

impl Tool for Config {
    const NAME: &str = "engine_dev_config";
    const ACCESS: Access = Access::from_command::<wire::ShowConfig>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let config: Value = call.send_command(&wire::ShowConfig {}).await?.into_iter().collect();
        Ok(ToolOutput::from_data(&json!({"config": config})))
    }
}

/// Clear a storefront cache. Saves do it automatically.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CacheClear {
    r#type: CacheType,
    /// Module, for unit_*
    unit: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CacheType {
    Cache,
    Trick,
    Smart,
    Static,
    UnitCache,
    UnitTrick,
    UnitSmart,
}

impl Tool for CacheClear {
    const NAME: &str = "engine_dev_cache_clear";
    const ACCESS: Access = Access::from_command::<wire::ClearCache>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let (cache, is_module_scoped) = match self.r#type {
            CacheType::Cache => (Cache::Basic, false),
            CacheType::Trick => (Cache::Trick, false),
            CacheType::Smart => (Cache::Smart, false),
            CacheType::Static => (Cache::Static, false),
            CacheType::UnitCache => (Cache::Basic, true),
            CacheType::UnitTrick => (Cache::Trick, true),
            CacheType::UnitSmart => (Cache::Smart, true),
        };
        let (kind, module) = (json!(self.r#type), self.unit.filter(|name| !name.is_empty()));
        if module.is_some() != is_module_scoped {
            return Err(Refusal::new(
                Code::BadArgument,
                match is_module_scoped {
                    true => format!("{kind} needs `unit`, a module's name."),
                    false => format!(
                        "{kind} clears the whole site. `unit` applies to unit_cache, unit_trick and \
                         unit_smart."
                    ),
                },
            ));
        }
        let unit = call.send_command(&wire::ClearCache { cache, module }).await?;
        Ok(ToolOutput::from_data(&json!({"type": kind, "unit": unit})))
    }
}
