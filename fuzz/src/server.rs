//! Answers the adapters' HTTP requests from memory. No request leaves the process, whatever its URL.

use std::{cell::RefCell, collections::VecDeque, mem, sync::LazyLock};

use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use reqwest::Url;
use review_github::http::fuzzing::SERVER;
use tokio::runtime::{Builder, Runtime};

/// Its clock is paused, so a wait before a retry takes no time.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    SERVER.set(answer).expect("nothing else answers requests");
    Builder::new_current_thread().enable_time().start_paused(true).build().expect("a runtime")
});

thread_local! {
    static RESPONSES: RefCell<VecDeque<Response<Vec<u8>>>> = RefCell::default();
    static REQUESTS: RefCell<Vec<Request>> = RefCell::default();
}

/// A request that an adapter would have sent.
#[derive(Debug)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
}

/// Runs `work`, whose requests get `responses` in order, and then the status 404. Returns its result and its
/// requests.
pub fn serve<T>(
    responses: impl IntoIterator<Item = Response<Vec<u8>>>,
    work: impl Future<Output = T>,
) -> (T, Vec<Request>) {
    RESPONSES.set(responses.into_iter().collect());
    (RUNTIME.block_on(work), REQUESTS.with_borrow_mut(mem::take))
}

/// Returns one response for each line of `text`. Tabs separate a line's parts. The last part is the body, and
/// each other part is a status or a header. A `¶` in a body stands for a line break.
pub fn responses(text: &str) -> impl Iterator<Item = Response<Vec<u8>>> {
    text.lines().map(|line| {
        let mut parts = line.rsplit('\t');
        let mut response =
            Response::new(parts.next().unwrap_or_default().replace('¶', "\n").into());
        for part in parts {
            let (name, value) = part.split_once(": ").unwrap_or_default();
            match (part.parse(), HeaderName::try_from(name), HeaderValue::try_from(value)) {
                (Ok(status), ..) => *response.status_mut() = status,
                (_, Ok(name), Ok(value)) => _ = response.headers_mut().insert(name, value),
                _ => {}
            }
        }
        response
    })
}

fn answer(method: &Method, url: &Url, headers: &HeaderMap) -> reqwest::Response {
    let request = Request { method: method.clone(), url: url.clone(), headers: headers.clone() };
    REQUESTS.with_borrow_mut(|requests| requests.push(request));
    let not_found = || {
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NOT_FOUND;
        response
    };
    RESPONSES.with_borrow_mut(VecDeque::pop_front).unwrap_or_else(not_found).into()
}
