//! Mutates JSON so that it usually stays JSON. Otherwise nearly every input would end in a syntax error, before
//! our own code has seen a value.

use libfuzzer_sys::fuzzer_mutate;

const VALUES: [&str; 16] = [
    "null",
    "true",
    "false",
    "0",
    "1",
    "2",
    "-1",
    "50",
    "0.5",
    "1e308",
    "-1e308",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "\"\"",
    "[]",
];

/// Makes a target use [`mutate`].
#[macro_export]
macro_rules! mutate_json {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::json::mutate(data, size, max_size, seed)
        });
    };
}

/// For half of all seeds, replaces one value in the first `size` bytes of `data`. For the others, mutates the
/// bytes as libFuzzer does. Returns the new size.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    match seed.is_multiple_of(2).then(|| with_another_value(&data[..size], seed as usize / 2)) {
        Some(Some(json)) if json.len() <= max_size => {
            data[..json.len()].copy_from_slice(&json);
            json.len()
        }
        _ => fuzzer_mutate(data, size, max_size),
    }
}

fn with_another_value(json: &[u8], random: usize) -> Option<Vec<u8>> {
    let (from, random) = (random.checked_rem(json.len())?, random / json.len());
    let start = from + json[from..].windows(2).position(|it| it == b"\":")? + 2;
    let start = json.len() - json[start..].trim_ascii_start().len();
    let mut strings = serde_json::Deserializer::from_slice(&json[start..]).into_iter::<String>();
    let (length, value) = match strings.next()? {
        Ok(text) if !random.is_multiple_of(8) => (strings.byte_offset(), mutated_string(text)),
        Ok(_) => (strings.byte_offset(), "null".into()),
        Err(_) if matches!(json[start], b'{' | b'[') => return None,
        Err(_) => {
            let length = json[start..].iter().position(|byte| b",}]".contains(byte))?;
            (length, VALUES[random % VALUES.len()].into())
        }
    };
    Some([&json[..start], value.as_bytes(), &json[start + length..]].concat())
}

fn mutated_string(text: String) -> String {
    let (size, mut bytes) = (text.len(), text.into_bytes());
    bytes.resize(size + 32, 0);
    let size = fuzzer_mutate(&mut bytes, size, size + 32);
    serde_json::Value::from(String::from_utf8_lossy(&bytes[..size])).to_string()
}
