//! Large, deep and noisy texts, and how a parse's work is bounded.

use super::*;

#[tokio::test]
async fn a_character_may_straddle_two_chunks() {
    let name = "É".repeat(2000);
    check("a.py", format!(" \n\n{name}()"), "", &format!("3:{name}")).await;
}

#[tokio::test]
async fn a_text_over_a_mebibyte_is_not_read() {
    let comment = |size: usize| format!("#{}", "a".repeat(size - 1));
    assert!(read("a.py", comment(1 << 20)).await.is_some());
    assert_eq!(read("a.py", comment((1 << 20) + 1)).await, None);
}

#[tokio::test]
async fn deep_nesting_and_long_lines_are_read() {
    let nested = format!("{}{}", "f(".repeat(30_000), ")".repeat(30_000));
    assert_eq!(read("a.js", nested).await.unwrap().uses.len(), 30_000);
    let minified = "function a(b){return c(b)+1}".repeat(3000);
    assert_eq!(read("a.js", minified).await.unwrap().uses.len(), 3000);
}

#[tokio::test]
async fn a_deep_ambiguity_does_not_overflow_the_stack() {
    assert!(
        read("a.go", format!("/* {} */ {}", "]}".repeat(50_000), "{[".repeat(50_000)))
            .await
            .is_some()
    );
}

#[tokio::test]
async fn noise_runs_out_of_work_and_always_ends_the_same_way() {
    let mut state = 1_u32;
    let mut byte = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state.to_be_bytes()[0]
    };
    let random: Vec<u8> = (0..1000).map(|_| byte()).collect();
    for extension in EXTENSIONS {
        let path = format!("a.{extension}");
        assert_eq!(read(&path, format!("<?php {}", "(".repeat(100_000))).await, None);
        let random = [b"<?php ", &random[..]].concat();
        assert_eq!(read(&path, &random).await, read(&path, &random).await);
    }
}

#[tokio::test]
async fn a_parse_that_takes_too_much_work_gives_nothing() {
    assert_eq!(read("a.rs", "} @ ) fn ; ".repeat(5000)).await, None);
    // The lexer looks for the end of each comment.
    assert_eq!(read("a.js", "/* ".repeat(10_000)).await, None);
}

#[tokio::test]
async fn what_would_break_a_grammar_gives_nothing() {
    let word = "A".repeat(300);
    assert_eq!(read("a.rb", format!("a = <<{word}\nb\n{word}\n")).await, None);
    assert_eq!(read("a.rb", format!("a = <<~'{}'\n", "A\n".repeat(150))).await, None);
    assert_eq!(read("a.rb", format!("a({}<<ABCD)\n", "<<A, ".repeat(203))).await, None);
    assert_eq!(read("a.rb", "\"#{".repeat(203) + "<<ABCD").await, None);
    let stairs: String = (0..600).map(|depth| format!("{}if 'a':\n", " ".repeat(depth))).collect();
    assert_eq!(read("a.py", stairs).await, None);
    assert_eq!(read("a.java", "a<".repeat(50_000)).await, None);
    check("a.rb", "a(<<~A, <<B)\n  #{b()}\nA\nB\n", "", "1:a 2:b").await;
}
