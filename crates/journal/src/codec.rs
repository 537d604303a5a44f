//! Lossless binary encoding of cells: a tag, then a number, or a length and that many bytes.

use std::borrow::Cow;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use melbis_store_db::{Cell, FromCell};
use melbis_wire::{Code, Refusal};

use crate::Result;

const NULL: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const TEXT: u8 = 3;
const BYTES: u8 = 4;
/// Precedes a compressed image.
const DEFLATED: u8 = 0xFF;
/// A smaller image is stored faster than it is compressed.
const MIN_COMPRESSED_BYTES: usize = 16 << 10;

pub fn compress_image(image: &[u8]) -> Vec<u8> {
    if image.len() < MIN_COMPRESSED_BYTES {
        return image.to_vec();
    }
    let mut encoder = DeflateEncoder::new(vec![DEFLATED], Compression::fast());
    encoder.write_all(image).and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail")
}

pub fn decompress_image(image: &[u8]) -> Result<Cow<'_, [u8]>> {
    let Some(deflated) = image.strip_prefix(&[DEFLATED]) else { return Ok(image.into()) };
    let mut inflated = Vec::new();
    DeflateDecoder::new(deflated).read_to_end(&mut inflated).map_err(|_| build_corruption_error())?;
    Ok(inflated.into())
}

pub fn encode_cells<'a>(image: &mut Vec<u8>, cells: impl IntoIterator<Item = &'a Cell>) {
    for cell in cells {
        match cell {
            Cell::Null => image.push(NULL),
            Cell::Int(number) => encode_tagged(image, INT, number.cast_unsigned(), &[]),
            Cell::Float(number) => encode_tagged(image, FLOAT, number.to_bits(), &[]),
            Cell::Text(text) => encode_tagged(image, TEXT, text.len() as u64, text.as_bytes()),
            Cell::Bytes(bytes) => encode_bytes(image, Some(bytes)),
        }
    }
}

/// Equivalent to [`encode_cells`] for a binary cell or `NULL`, without a copy.
pub fn encode_bytes(image: &mut Vec<u8>, bytes: Option<&[u8]>) {
    match bytes {
        Some(bytes) => encode_tagged(image, BYTES, bytes.len() as u64, bytes),
        None => image.push(NULL),
    }
}

/// Encodes `number` as a varint: seven bits per byte, low bits first.
fn encode_tagged(image: &mut Vec<u8>, tag: u8, mut number: u64, bytes: &[u8]) {
    image.push(tag);
    while number >= 0x80 {
        image.push(number as u8 | 0x80);
        number >>= 7;
    }
    image.push(number as u8);
    image.extend_from_slice(bytes);
}

/// The unread bytes of an image.
pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    pub fn read_value<T: FromCell>(&mut self) -> Result<T> {
        self.read_cell().and_then(T::from_cell).ok_or_else(build_corruption_error)
    }

    pub fn read_values<T: FromCell>(&mut self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|_| self.read_value()).collect()
    }

    fn read_cell(&mut self) -> Option<Cell> {
        let tag = *self.0.split_off_first()?;
        if tag == NULL {
            return Some(Cell::Null);
        }
        let length = self.0.iter().take(10).position(|byte| *byte < 0x80)?;
        let varint = self.0.split_off(..=length)?;
        let number = varint.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
        let mut read_bytes = || self.0.split_off(..usize::try_from(number).ok()?).map(<[u8]>::to_vec);
        match tag {
            INT => Some(Cell::Int(number.cast_signed())),
            FLOAT => Some(Cell::Float(f64::from_bits(number))),
            TEXT => String::from_utf8(read_bytes()?).ok().map(Cell::Text),
            BYTES => read_bytes().map(Cell::Bytes),
            _ => None,
        }
    }
}

pub fn build_corruption_error() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "the journal's record of the change is corrupt or missing, so it cannot be reverted.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_round_trip_and_truncated_image_is_rejected() {
        let cells = [
            Cell::Null,
            i64::MIN.into(),
            300.into(),
            (0.1 + 0.2).into(),
            "Ёлка ".into(),
            vec![0; 200].into(),
        ];
        let mut image = Vec::new();
        encode_cells(&mut image, &cells);
        assert_eq!(Reader(&image).read_values::<Cell>(cells.len()).unwrap(), cells);
        for length in 0..image.len() {
            assert!(Reader(&image[..length]).read_values::<Cell>(cells.len()).is_err());
        }
    }
}
