// A macro for builders. The library and the binary each compile this file, so neither exports it.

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
