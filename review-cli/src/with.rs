//! A macro for builders.

/// Calls each builder method whose value is set.
macro_rules! with {
    ($builder:expr, $($method:ident: $value:expr),* $(,)?) => {{
        let builder = $builder;
        $(let builder = match $value {
            Some(value) => builder.$method(value),
            None => builder,
        };)*
        builder
    }};
}
