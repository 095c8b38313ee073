//! No reply of an endpoint gives the key back, and a stream that never says so has not finished.
//!
//! The first byte chooses the API, the content type and the status. The rest is the body.

#![no_main]

use std::{
    io::{BufRead as _, BufReader, Read as _, Write as _},
    net::{TcpListener, TcpStream},
    sync::{LazyLock, Mutex},
};

use review_cli::endpoint::{Anthropic, Api, OpenAi};
use review_core::{
    reviewer::{Model, Stop},
    testing::chat,
};
use tokio::runtime::{Builder, Runtime};

const KEY: &str = "dummy-key-0123456789";
const ENDINGS: [&str; 6] =
    ["[DONE]", "finish_reason", "message_delta", "message_stop", "response.", "\\u"];

static RESPONSE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().expect("a runtime"));
static ENDPOINT: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let url = format!("http://{}/v1", listener.local_addr().expect("its address"));
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = serve(client)));
    url
});

fn serve(client: TcpStream) -> std::io::Result<()> {
    let (mut client, mut length) = (BufReader::new(client), 0);
    for line in client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        length =
            line.strip_prefix("content-length: ").and_then(|it| it.parse().ok()).unwrap_or(length);
    }
    client.read_exact(&mut vec![0; length])?;
    client.get_mut().write_all(&RESPONSE.lock().expect("no panic"))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, body)) = bytes.split_first() else { return };
    let is_stream = choice & 4 == 0;
    let kind = if is_stream { "text/event-stream" } else { "application/json" };
    let status = [200, 200, 400, 429][usize::from(choice >> 3 & 3)];
    let head = format!("HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\n\r\n");
    *RESPONSE.lock().expect("no panic") = [head.as_bytes(), body].concat();

    let openai =
        |api| OpenAi::new("m").and_then(|it| it.api(api).api_key(KEY).endpoint(&*ENDPOINT));
    let model: Box<dyn Model> = match choice & 3 {
        0 => Box::new(
            Anthropic::new("m")
                .and_then(|it| it.api_key(KEY).endpoint(&*ENDPOINT))
                .expect("a model"),
        ),
        1 => Box::new(openai(Api::Responses).expect("a model")),
        _ => Box::new(openai(Api::Chat).expect("a model")),
    };
    let turn = RUNTIME.block_on(model.turn(&chat("Review.")));
    assert!(!format!("{turn:?}").contains(KEY), "{turn:?}");
    if is_stream && turn.is_ok_and(|turn| turn.stop == Stop::Finished) {
        let body = String::from_utf8_lossy(body);
        assert!(ENDINGS.iter().any(|ending| body.contains(ending)));
    }
});
