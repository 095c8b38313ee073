//! Takes each request, applies any fault, and holds the exchange against the API description.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    body::Bytes,
    extract::{Query, State as Shared},
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Answer, State, openapi, rest};

#[derive(Clone)]
pub enum Fault {
    /// Answers this, and does nothing.
    Refuse(Answer),
    /// Does what was asked, then answers 502.
    LoseReply,
    /// Answers 502, and does what was asked only after this many further requests.
    LandLate(usize),
    /// Keeps a review's body and refuses its comments.
    KeepBodyOnly,
    /// Does what was asked, and never answers.
    Hang,
    /// Changes the state first.
    Before(fn(&mut State)),
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) query: HashMap<String, String>,
    pub(super) headers: HeaderMap,
    pub(super) body: Value,
}

/// Requests that are yet to take effect, each with the length of the log at which it does.
type Late = Arc<Mutex<Vec<(usize, Request)>>>;

/// Serves `app` at the returned URL, until what comes with it is dropped.
pub fn serve_on_loopback(app: axum::Router) -> (String, oneshot::Sender<()>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (stop, stopped) = oneshot::channel();
    let serve = async {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        tokio::spawn(axum::serve(listener, app).into_future());
        let _ = stopped.await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::spawn(move || runtime.block_on(serve));
    (url, stop)
}

pub(super) fn router(state: Arc<Mutex<State>>) -> axum::Router {
    axum::Router::new().fallback(serve).with_state((state, Late::default()))
}

async fn serve(
    Shared((state, late)): Shared<(Arc<Mutex<State>>, Late)>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    Query(query): Query<HashMap<String, String>>,
    body: Bytes,
) -> Response {
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let request =
        Request { method: method.to_string(), path: uri.path().into(), query, headers, body };
    let answer = answer(&mut state.lock().unwrap(), &mut late.lock().unwrap(), request);
    let Some(answer) = answer else { return std::future::pending().await };
    let response = Response::builder().status(answer.status);
    let response = answer
        .headers
        .into_iter()
        .fold(response, |response, (name, value)| response.header(name, value));
    response.body(answer.bytes.into()).unwrap()
}

fn answer(
    state: &mut State,
    late: &mut Vec<(usize, Request)>,
    mut request: Request,
) -> Option<Answer> {
    request.path = match request.path.strip_prefix(state.prefix) {
        _ if request.path == format!("{}/graphql", state.prefix.trim_end_matches("/v3")) => {
            "/graphql".into()
        }
        // Links to further pages name the repository by its id.
        Some(path) if path != "/graphql" => path.replace("/repositories/1/", "/repos/acme/shop/"),
        _ => return Some(Answer::error(404, "Not Found")),
    };
    let now = state.log.len();
    for (_, request) in late.extract_if(.., |(due, _)| *due <= now) {
        rest::route(state, &request);
    }
    let operation = request.body["query"].as_str().and_then(|query| query.split('(').next());
    let operation = operation.map(|name| format!(" {name}")).unwrap_or_default();
    let line = format!("{} {}{operation}", request.method, request.path);
    let fault = state.take_fault(&line);
    state.log.push(line);
    let answer = match fault {
        None => rest::route(state, &request),
        Some(Fault::Refuse(answer)) => answer,
        Some(Fault::Before(change)) => {
            change(state);
            rest::route(state, &request)
        }
        Some(Fault::LoseReply) => {
            rest::route(state, &request);
            Answer::bad_gateway()
        }
        Some(Fault::LandLate(requests)) => {
            late.push((now + 1 + requests, request.clone()));
            Answer::bad_gateway()
        }
        Some(Fault::KeepBodyOnly) => {
            let mut kept = request.clone();
            kept.body["comments"] = json!([]);
            rest::route(state, &kept);
            Answer::unprocessable("Line could not be resolved")
        }
        Some(Fault::Hang) => {
            rest::route(state, &request);
            state.is_hanging = true;
            return None;
        }
    };
    let Request { method, path, query, body, .. } = &request;
    let reply = (answer.status, answer.json.as_ref());
    if let Some(violations) =
        openapi::GITHUB.as_ref().and_then(|it| it.check((method, path), query, body, reply))
    {
        state.validated += 1;
        state.violations.extend(violations);
    }
    Some(answer)
}
