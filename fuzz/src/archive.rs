//! Builds valid archives from a target's input.

use std::io::{Cursor, Write as _};

use flate2::Crc;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

const TAR_BLOCK: usize = 512;

/// Splits `input` into files at each `|`. A file's first line is its name.
fn files(input: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    input.split(|byte| *byte == b'|').take(8).map(|file| {
        let mut parts = file.splitn(2, |byte| *byte == b'\n');
        (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
    })
}

/// Builds a tar file, whose checksums a fuzzer would not guess. The first byte of a name is the entry's type.
pub fn tar(input: &[u8]) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, content) in files(input) {
        let (kind, name) = name.split_first().unwrap_or((&b'0', b""));
        let (mut header, name) = ([0; TAR_BLOCK], &name[..name.len().min(100)]);
        let mut set = |at: usize, field: &[u8]| header[at..at + field.len()].copy_from_slice(field);
        set(0, name);
        set(124, format!("{:011o}", content.len()).as_bytes());
        set(148, b"        ");
        set(156, &[*kind]);
        set(257, b"ustar  ");
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
        archive.extend([&header, content].concat());
        archive.resize(archive.len().next_multiple_of(TAR_BLOCK), 0);
    }
    archive
}

/// Wraps `data` in one block that is not compressed, because setting up a compressor is slow.
pub fn gzip(data: &[u8]) -> Vec<u8> {
    let data = &data[..data.len().min(u16::MAX.into())];
    let (length, mut crc) = (data.len() as u16, Crc::new());
    crc.update(data);
    let header = b"\x1f\x8b\x08\0\0\0\0\0\0\0\x01";
    let trailer = [crc.sum(), crc.amount()].map(u32::to_le_bytes);
    [header, [length, !length].map(u16::to_le_bytes).as_flattened(), data, trailer.as_flattened()]
        .concat()
}

/// Builds a zip file without compression.
pub fn zip(input: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, content) in files(input) {
        if archive.start_file(String::from_utf8_lossy(name), options).is_ok() {
            archive.write_all(content).expect("memory can be written");
        }
    }
    archive.finish().expect("memory can be written").into_inner()
}
