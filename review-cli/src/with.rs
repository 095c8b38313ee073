//! A macro that applies optional settings to a builder.

/// For each `method: value` pair, calls that builder method if the value is `Some`. Returns the builder.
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
