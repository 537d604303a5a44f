//! Image previews that MCP clients accept. An image that is too large, corrupt or of the wrong MIME type
//! can break a conversation permanently.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};

const MAX_SIDE_PIXELS: u32 = 1500;
const MAX_PREVIEW_BYTES: usize = 700_000;
/// The read limit for a file, equal to the upload limit.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_DECODED_BYTES: u64 = 256 << 20;
const SVG_MIME: &str = "image/svg+xml";

pub(super) enum Preview {
    Image {
        mime: &'static str,
        bytes: Vec<u8>,
        note: String,
    },
    /// An SVG's source, the reason why there is no image preview, or an empty string.
    Text(String),
}

/// Returns the MIME type of `file`, detected from its content or else from `extension`, and its preview.
pub(super) fn create_preview(file: &Path, extension: &str) -> io::Result<(&'static str, Preview)> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let Ok(format) = image::guess_format(&bytes) else {
        let mime = get_mime_for_extension(extension);
        let source = str::from_utf8(&bytes).ok().filter(|_| mime == SVG_MIME);
        return Ok((mime, Preview::Text(source.unwrap_or_default().to_owned())));
    };
    let preview = match format {
        ImageFormat::Ico => Preview::Text(String::new()),
        _ => create_image_preview(bytes, format)
            .unwrap_or_else(|error| Preview::Text(format!("The image cannot be displayed: {error}"))),
    };
    Ok((format.to_mime_type(), preview))
}

fn get_mime_for_extension(extension: &str) -> &'static str {
    match extension {
        "svg" => SVG_MIME,
        "woff" => "font/woff",
        "woff2" => "font/woff2",
        "ttf" => "font/ttf",
        "otf" => "font/otf",
        "eot" => "application/vnd.ms-fontobject",
        _ => "application/octet-stream",
    }
}

fn create_image_preview(bytes: Vec<u8>, format: ImageFormat) -> ImageResult<Preview> {
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut decoded = DynamicImage::from_decoder(decoder)?;

    let (width, height) = (decoded.width(), decoded.height());
    let is_supported =
        matches!(format, ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP);
    if is_supported && width.max(height) <= MAX_SIDE_PIXELS && bytes.len() <= MAX_PREVIEW_BYTES {
        return Ok(Preview::Image { mime: format.to_mime_type(), bytes, note: String::new() });
    }

    let mut side = width.max(height).min(MAX_SIDE_PIXELS);
    decoded = decoded.thumbnail(side, side);
    decoded.apply_orientation(orientation);
    loop {
        let (format, thumbnail) = match decoded.color().has_alpha() {
            true => (ImageFormat::Png, DynamicImage::from(decoded.to_rgba8())),
            false => (ImageFormat::Jpeg, DynamicImage::from(decoded.to_rgb8())),
        };
        let mut bytes = Vec::new();
        thumbnail.write_to(Cursor::new(&mut bytes), format)?;
        if bytes.len() <= MAX_PREVIEW_BYTES {
            let note = format!("This is a preview. The file itself is {width} × {height} px.");
            return Ok(Preview::Image { mime: format.to_mime_type(), bytes, note });
        }
        side = side * 2 / 3;
        decoded = decoded.thumbnail(side, side);
    }
}
