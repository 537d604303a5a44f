use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use image::{GenericImageView, ImageFormat, RgbImage};

use super::*;

fn encode_image(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    RgbImage::from_pixel(width, height, [40, 120, 80].into())
        .write_to(&mut Cursor::new(&mut bytes), format)
        .unwrap();
    bytes
}

/// Returns the MIME type and decoded bytes of the image block in `result`.
fn find_image_block(result: &ToolResult) -> Option<(&str, Vec<u8>)> {
    let block = result.blocks.iter().find(|block| block["type"] == "image")?;
    Some((block["mimeType"].as_str()?, BASE64_STANDARD.decode(block["data"].as_str()?).unwrap()))
}

#[test]
fn image_is_uploaded_loaded_replaced_moved_and_removed() {
    let mut shop = TestShop::new();
    let (path, png) = (&format!("{IMAGES}/new.png"), encode_image(8, 4, ImageFormat::Png));
    let added = shop.call_write(
        "image_add",
        json!({"path": path, "content_source": shop.write_local_file("new.png", &png)}),
    );
    assert_eq!(added, json!({"path": format_result_path(path), "bytes": png.len(), "replaced": false}));

    let loaded = shop.call_ok("image_load", json!({"path": path}));
    assert_eq!((&loaded.data["mime"], &loaded.data["bytes"]), (&json!("image/png"), &json!(png.len())));
    assert_eq!(find_image_block(&loaded), Some(("image/png", png.clone())));
    let file = std::path::Path::new(loaded.data["file"].as_str().unwrap());
    assert!(file.ends_with(format!("test/{path}")) && fs::read(file).unwrap() == png, "{file:?}");

    shop.call_refused("image_add", json!({"path": path, "content": "<svg/>"}), "ALREADY_EXISTS");
    assert_eq!(
        shop.call_write("image_add", json!({"path": path, "content": "<svg/>", "overwrite": true}))["replaced"],
        true
    );
    let new_path = &format!("{IMAGES}/goods/new.png");
    assert_eq!(shop.call_write("image_rename", json!({"path": path, "new_path": new_path}))["bundled"], 0);
    assert_eq!(
        shop.call_write("image_remove", json!({"path": new_path})),
        json!({"path": format_result_path(new_path), "bundled": 0})
    );
    shop.undo_all_writes();
}

#[test]
fn image_preview_has_a_format_and_size_that_mcp_clients_accept() {
    let mut shop = TestShop::new();
    let mut load_image = |name: &str, bytes: &[u8]| {
        shop.write_site_file(&format!("{IMAGES}/{name}"), bytes);
        let result =
            shop.call_ok("image_load", json!({"path": format!("{IMAGES}/{name}"), "output": "copy"}));
        assert!(fs::read(shop.store.get_store_directory().join("copy")).unwrap() == bytes);
        result
    };
    let jpeg = encode_image(8, 8, ImageFormat::Jpeg);
    assert_eq!(find_image_block(&load_image("misnamed.png", &jpeg)), Some(("image/jpeg", jpeg)));

    for (name, bytes, size) in [
        ("wide.png", encode_image(9000, 12, ImageFormat::Png), (1500, 2)),
        ("old.bmp", encode_image(9, 9, ImageFormat::Bmp), (9, 9)),
    ] {
        let result = load_image(name, &bytes);
        let (mime, preview) = find_image_block(&result).unwrap();
        assert_eq!(image::guess_format(&preview).unwrap().to_mime_type(), mime);
        assert_eq!((mime, image::load_from_memory(&preview).unwrap().dimensions()), ("image/jpeg", size));
    }
    let padded = [encode_image(8, 8, ImageFormat::Png), vec![0; 1 << 20]].concat();
    assert!(find_image_block(&load_image("heavy.png", &padded)).unwrap().1.len() < 700_000);

    let corrupt = load_image("damaged.png", &encode_image(64, 64, ImageFormat::Png)[..60]);
    assert!(find_image_block(&corrupt).is_none() && corrupt.text.contains("cannot be displayed"));
    let svg = load_image("a.svg", b"<svg/>");
    assert_eq!(
        (svg.text.as_str(), &svg.data["mime"], find_image_block(&svg)),
        ("<svg/>", &json!("image/svg+xml"), None)
    );
    assert_eq!(load_image("a.woff2", b"wOF2\0").blocks.len(), 1);
}

#[test]
fn invalid_image_calls_are_rejected() {
    let mut shop = TestShop::new();
    let [logo, absent, directory] = ["logo.svg", "logo.png", "goods"].map(|name| format!("{IMAGES}/{name}"));
    for tool in ["image_load", "image_remove"] {
        shop.assert_paths_refused(
            tool,
            &[(&absent, "NOT_FOUND"), (&directory, "BAD_ARGUMENT"), (BASE_CSS, "BAD_ARGUMENT")],
        );
    }
    assert!(
        shop.call_refused("image_load", json!({"path": absent}), "NOT_FOUND")
            .contains(&format!("Similar: {logo}"))
    );
    for (arguments, code) in [
        (json!({"path": absent}), "BAD_ARGUMENT"),
        (json!({"path": logo, "content": "", "overwrite": true}), "BAD_ARGUMENT"),
        (json!({"path": absent, "content_source": "absent.png"}), "LOCAL_FILE"),
        (json!({"path": format!("{IMAGES}/absent/a.svg"), "content": "a"}), "NOT_FOUND"),
        (json!({"path": format!("{IMAGES}/.."), "content": "a"}), "ACCESS_DENIED"),
        (json!({"path": format!("{STATICS}/a.svg"), "content": "a"}), "BAD_ARGUMENT"),
        (json!({"path": directory, "content": "a", "overwrite": true}), "BAD_ARGUMENT"),
    ] {
        shop.call_refused("image_add", arguments, code);
    }
    fs::File::create(shop.store.get_store_directory().join("huge.png")).unwrap().set_len(65 << 20).unwrap();
    shop.call_refused("image_add", json!({"path": absent, "content_source": "huge.png"}), "TOO_LARGE");
    shop.assert_renames_refused(
        "image_rename",
        &[
            (&logo, &logo, "BAD_ARGUMENT", "same"),
            (&logo, &format!("{IMAGES}/favicon.png"), "ALREADY_EXISTS", "favicon"),
            (&logo, &format!("{directory}/other.svg"), "BAD_ARGUMENT", "one at a time"),
            (&logo, &format!("{IMAGES}/absent/logo.svg"), "NOT_FOUND", "no directory"),
            (&absent, &format!("{IMAGES}/b.png"), "NOT_FOUND", "logo.png"),
            (&directory, &format!("{IMAGES}/b"), "BAD_ARGUMENT", "directory"),
        ],
    );
}
