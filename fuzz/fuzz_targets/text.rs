//! Text stays text in a terminal, in JSON and in Markdown.

#![no_main]

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use review_core::text;
use review_fuzz::assert_quiet;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert_quiet(&text::for_terminal(text));
    assert_eq!(text::visible(&text::visible(text)), text::visible(text));

    let json = text::harden_json(&serde_json::to_string(text).expect("a string"));
    assert_quiet(&json);
    assert_eq!(serde_json::from_str::<String>(&json).expect("JSON"), text);

    assert_inert(&text::for_markdown(text));
    assert_inert(&format!("See {}.", text::code_span(text)));

    let fenced = text::fenced("", &text::visible(text)) + "End";
    let blocks = Parser::new(&fenced).filter(|event| matches!(event, Event::Start(_)));
    assert_eq!(blocks.count(), 2, "{fenced}");
});

fn assert_inert(markdown: &str) {
    assert_quiet(markdown);
    assert!(!markdown.contains("<!--"));
    assert!(markdown.split('@').skip(1).all(|rest| rest.starts_with('\u{200b}')));

    let (page, mut in_code, mut prose) = (format!("{markdown}\n\nEnd"), false, String::new());
    for event in Parser::new_ext(&page, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                assert!(!matches!(kind, CodeBlockKind::Fenced(info) if !info.is_empty()), "{page}");
                in_code = true;
            }
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Heading { .. })
            | Event::Html(_)
            | Event::InlineHtml(_) => panic!("{event:?} in:\n{page}"),
            Event::Text(text) if !in_code => prose += &text,
            _ => prose += " ",
        }
    }
    // Hosts link these by themselves. The last word shows that no block was left open.
    assert!(!prose.contains("://") && !prose.contains("www."), "{page}");
    assert!(prose.trim_end().ends_with("End"), "{page}");
}
