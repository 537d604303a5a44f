//! Buffers the row images of one write, split into records, while the connection is streaming the rows.

use std::ops::Range;

use melbis_store_db::Spool;
use melbis_wire::change::RowPreview;
use melbis_wire::{Cell, Secrets};

use crate::row_image::Layout;
use crate::{Result, codec};

const SAMPLE_ROWS: usize = 5;

/// The size at which a record ends. One record is applied or reverted under one lock.
#[derive(Clone, Copy)]
pub struct RecordLimits {
    pub row_count: usize,
    pub byte_count: usize,
}

pub struct EncodedImage {
    pub row_count: usize,
    pub bytes: Vec<u8>,
}

/// The number of rows that a write changes, and the first of them.
#[derive(Default)]
pub struct WriteSummary {
    pub row_count: u64,
    pub sample: Vec<RowPreview>,
}

impl WriteSummary {
    pub fn add_summary(&mut self, other: Self) {
        self.row_count += other.row_count;
        self.sample.extend(other.sample.into_iter().take(SAMPLE_ROWS - self.sample.len()));
    }
}

/// The images of all rows that a write changes in one way.
#[derive(Default)]
pub struct Images {
    spool: Spool,
    /// The row count of each record, and its offsets in the spool.
    records: Vec<(usize, Range<u64>)>,
    pub summary: WriteSummary,
}

impl Images {
    pub fn count_bytes(&self) -> u64 {
        self.spool.byte_count()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn iter_records(&self) -> impl Iterator<Item = Result<EncodedImage>> {
        self.records.iter().map(|(row_count, range)| {
            Ok(EncodedImage { row_count: *row_count, bytes: self.spool.read_range(range.clone())? })
        })
    }
}

pub struct ImageBuffer<'a> {
    layout: &'a Layout,
    secrets: &'a Secrets,
    limits: RecordLimits,
    header_bytes: usize,
    current: EncodedImage,
    images: Images,
}

impl<'a> ImageBuffer<'a> {
    pub fn new(layout: &'a Layout, secrets: &'a Secrets, limits: RecordLimits) -> Self {
        let current = EncodedImage { row_count: 0, bytes: layout.encode_header() };
        Self {
            layout,
            secrets,
            limits,
            header_bytes: current.bytes.len(),
            current,
            images: Images::default(),
        }
    }

    /// The size of the finished records.
    pub fn count_bytes(&self) -> u64 {
        self.images.count_bytes()
    }

    pub fn add_row(&mut self, cells: &[Cell]) -> Result<()> {
        let summary = &mut self.images.summary;
        if summary.sample.len() < SAMPLE_ROWS {
            summary.sample.push(self.layout.preview_row(self.layout.split_row(cells), self.secrets));
        }
        summary.row_count += 1;
        codec::encode_cells(&mut self.current.bytes, cells);
        self.current.row_count += 1;
        if self.current.row_count >= self.limits.row_count
            || self.current.bytes.len() >= self.limits.byte_count
        {
            self.finish_record()?;
        }
        Ok(())
    }

    pub fn finish_record(&mut self) -> Result<()> {
        if self.current.row_count > 0 {
            let Images { spool, records, .. } = &mut self.images;
            let start = spool.byte_count();
            spool.write_bytes(&codec::compress_image(&self.current.bytes))?;
            records.push((std::mem::take(&mut self.current.row_count), start..spool.byte_count()));
            self.current.bytes.truncate(self.header_bytes);
        }
        Ok(())
    }

    pub fn into_images(mut self) -> Result<Images> {
        self.finish_record().map(|()| self.images)
    }
}
