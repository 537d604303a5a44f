//! `shop_*`: the store as an external client accesses it.

mod agent;
mod download;
mod pages;

use melbis_storefront::Storefront;
use melbis_wire::frame::Parts;
use melbis_wire::shop::Mask;

pub(crate) use self::download::format_skipped_files;
use crate::prelude::*;

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::new::<pages::OpenPage>(),
    ToolEntry::new::<pages::OpenModule>(),
    ToolEntry::new::<agent::RunAgent>(),
    ToolEntry::new::<download::Download>(),
];

async fn create_storefront(call: &Call) -> Result<Storefront, Refusal> {
    let session = call.get_session();
    let (address, http) = session.locate_storefront().await?;
    Ok(Storefront::new(address, http, session.client().get_user_agent(), &session.welcome.site.charset))
}

/// Masks the session's secrets in `texts`, and has the engine mask the store's. Call this before a text
/// is searched or truncated, which could split a secret.
async fn mask_secrets(texts: &mut [&mut Vec<u8>], call: &Call) {
    let secrets = call.get_session().secrets();
    texts.iter_mut().for_each(|text| **text = secrets.mask_bytes(text).into());

    // Binary bodies, such as images, are not uploaded for masking.
    let uploads = Vec::from_iter(texts.iter().map(|text| if is_binary(text) { &[] } else { &text[..] }));
    let mut masked = Parts::default();
    match call.exchange_streams(&Mask { parts: uploads.len() as u8 }, &uploads, &mut masked).await {
        Ok(stream_ids) => {
            for (text, stream_id) in
                texts.iter_mut().zip(0..).filter(|(_, stream_id)| stream_ids.contains(stream_id))
            {
                **text = masked.take_part(stream_id);
            }
        }
        // Only a warning: the request has been made, and pages are needed for diagnosis when the engine fails.
        Err(refusal) => {
            call.add_warning(format!("The store's secrets could not be masked in this: {refusal}"))
        }
    }
}

/// A NUL byte alone is not sufficient: PHP prints them in the names of an object's private fields.
fn is_binary(body: &[u8]) -> bool {
    body.iter().take(1024).any(|&byte| byte == 0) && str::from_utf8(body).is_err()
}
