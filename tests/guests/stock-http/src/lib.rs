//! Posts a body through stock `wasi:http`, with its secret `token` as a header.

use toolbay_sdk::{Call, Failure, Listing, NoConfig, Provider, Reply, Result, Tool, Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

struct StockHttp;

impl Provider for StockHttp {
    type Config = NoConfig;

    fn list_tools(_: NoConfig) -> Result<Listing> {
        Ok([Tool::new("post", "Post to an authority")]
            .into_iter()
            .collect())
    }

    fn call(call: Call) -> Result<Reply> {
        let arguments: Value = call.arguments()?;
        let token = toolbay_sdk::context()?.secret("token")?.as_bytes().to_vec();
        let request = OutgoingRequest::new(
            Fields::from_list(&[("x-key".to_owned(), token)]).map_err(failed)?,
        );
        request.set_method(&Method::Post).map_err(failed)?;
        request.set_scheme(Some(&Scheme::Http)).map_err(failed)?;
        request
            .set_authority(arguments["authority"].as_str())
            .map_err(failed)?;
        request
            .set_path_with_query(Some("/path?a=1"))
            .map_err(failed)?;
        let body = request.body().map_err(failed)?;
        let pending = outgoing_handler::handle(request, None).map_err(failed)?;
        body.write()
            .map_err(failed)?
            .blocking_write_and_flush(b"sent")
            .map_err(failed)?;
        OutgoingBody::finish(body, None).map_err(failed)?;

        pending.subscribe().block();
        let response = pending
            .get()
            .ok_or(())
            .map_err(failed)?
            .map_err(failed)?
            .map_err(failed)?;
        let body = response.consume().map_err(failed)?;
        let stream = body.stream().map_err(failed)?;
        let mut bytes = Vec::new();
        while let Ok(chunk) = stream.blocking_read(4096) {
            bytes.extend(chunk);
        }
        Reply::json(
            &json!({ "status": response.status(), "body": String::from_utf8_lossy(&bytes) }),
        )
    }
}

toolbay_sdk::export!(StockHttp);

fn failed(error: impl std::fmt::Debug) -> Failure {
    Failure::new("wasi_http", format!("{error:?}"))
}
