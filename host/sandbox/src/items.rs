//! The exports for prompts and resources, which a component may leave out.

use std::sync::Arc;

use toolbay_model::{ItemKind, RequestKind};

use crate::imports::toolbay::provider::types;
use crate::program::guest_result;
use crate::run::{conclude, within};
use crate::{Host, Program, Reply, RunError, RunLimits};

const PROMPTS: &str = "toolbay:provider/prompts@1.0.0";
const RESOURCES: &str = "toolbay:provider/resources@1.0.0";

fn interface_for(kind: ItemKind) -> &'static str {
    if kind == ItemKind::Prompt {
        PROMPTS
    } else {
        RESOURCES
    }
}

impl Program {
    /// The export that items of that kind need, if it lacks it.
    pub fn lacks_export_for(&self, kind: ItemKind) -> Option<&'static str> {
        let interface = interface_for(kind);
        (kind != ItemKind::Tool
            && self
                .linked()
                .component()
                .get_export_index(None, interface)
                .is_none())
        .then_some(interface)
    }

    /// For any request but a tool's call. Each of those functions takes a name, a binding and one more text.
    pub async fn serve(
        &self,
        host: Arc<dyn Host>,
        limits: &RunLimits,
        request: RequestKind,
        texts: (&str, &str, &str),
    ) -> Result<Reply, RunError> {
        let interface = interface_for(request.subject());
        let function = match request {
            RequestKind::Prompt => "get",
            RequestKind::Read => "read",
            _ => "complete",
        };
        let linked = self.linked();
        let component = linked.component();
        let mut store = self.store(host, limits);
        let run = async {
            let export = component
                .get_export_index(None, interface)
                .and_then(|found| component.get_export_index(Some(&found), function))
                .ok_or_else(|| {
                    wasmtime::Error::msg(format!(
                        "it does not export `{function}` of `{interface}`"
                    ))
                })?;
            let instance = linked.instantiate_async(&mut store).await?;
            let typed = instance
                .get_typed_func::<(&str, &str, &str), (Result<String, types::Failure>,)>(
                    &mut store, export,
                )?;
            Ok(typed.call_async(&mut store, texts).await?.0)
        };
        let ending = within(limits, run).await;
        let value = conclude(&store, limits, ending).and_then(guest_result)?;
        Ok(Reply {
            value,
            is_error: false,
            hints: Some(r#"{"format":"mcp"}"#.to_owned()),
        })
    }
}
