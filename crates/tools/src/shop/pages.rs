//! `shop_page` and `shop_module`.

use std::path::Path;

use melbis_storefront::{Cookies, DebugReport, Form, Headers, Page, PageRequest, Signature};
use melbis_wire::Effect;
use melbis_wire::shop::DebugCode;
use melbis_wire::tool::Fields;
use serde_json::Value;

use crate::local::sanitize_file_name;
use crate::prelude::*;

const EXCERPT_CHARS: usize = 2000;

/// Fetch a storefront page as a visitor. `post` submits a form, for real.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenPage {
    /// Default /
    url: Option<String>,
    /// Show where this text occurs
    find: Option<String>,
    /// Add timings and the slowest query
    debug: Option<bool>,
    post: Option<Fields>,
    /// From the last result, to stay the same visitor
    cookies: Option<Fields>,
    headers: Option<Fields>,
}

impl Tool for OpenPage {
    const NAME: &str = "shop_page";
    const ACCESS: Access = Access::from_effect(Effect::Read).with_open_world().with_optional_write();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let page_request = self.build_request()?;
        if page_request.form.is_some() {
            call.check_write_allowed("shop_page with `post`")?;
        }
        self.fetch_page(page_request, None, call).await
    }
}

/// Open a back-office web module signed in as the user. `post.func` presses its buttons, for real.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenModule {
    /// Such as /?mod=<module>
    url: String,
    post: Option<Fields>,
    cookies: Option<Fields>,
    headers: Option<Fields>,
    find: Option<String>,
    debug: Option<bool>,
}

impl Tool for OpenModule {
    const NAME: &str = "shop_module";
    const ACCESS: Access = Access::from_effect(Effect::Destroy).with_open_world();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let Self { url, post, cookies, headers, find, debug } = self;
        if url.trim().is_empty() {
            return Err(Refusal::new(
                Code::BadArgument,
                "`url` is required. Specify the module's URL, such as /?mod=<module>.",
            ));
        }
        let request = OpenPage { url: Some(url), find, debug, post, cookies, headers };
        let mut page_request = request.build_request()?;
        page_request.headers =
            page_request.headers.with_default_language(&call.get_session().welcome.site.language);
        let account = call.get_session().client().account();
        let signature = Signature::new(&account.login, &account.key, jiff::Timestamp::now());
        request.fetch_page(page_request, Some(&signature), call).await
    }
}

impl OpenPage {
    fn build_request(&self) -> Result<PageRequest, Refusal> {
        let no_fields = Fields::new();
        // Some models pass {} for every unused argument, which must not turn a GET into a POST.
        let post = self.post.as_ref().filter(|fields| !fields.is_empty());
        Ok(PageRequest {
            url: self.url.clone().unwrap_or_default(),
            form: post.map(|fields| Form::from_json("post", fields)).transpose()?,
            cookies: Cookies::from_json(self.cookies.as_ref().unwrap_or(&no_fields))?,
            headers: Headers::from_json(self.headers.as_ref().unwrap_or(&no_fields))?,
            debug_code: None,
        })
    }

    /// Fetches the page. With a `signature`, it opens a web module as the signed-in user.
    async fn fetch_page(
        &self,
        mut page_request: PageRequest,
        signature: Option<&Signature>,
        call: &Call,
    ) -> Result<ToolOutput, Refusal> {
        let storefront = super::create_storefront(call).await?;
        let posted = page_request.form.as_ref().map(|form| storefront.encode_form(form));
        if let Some(signature) = signature {
            page_request.form = Some(signature.sign_form(&page_request.form.unwrap_or_default())?);
        }
        let debug = self.debug == Some(true);
        if debug {
            page_request.debug_code = Some(fetch_debug_code(call).await?);
        }
        let mut page = storefront.fetch_page(page_request).await?;
        let head = mask_page_secrets(&mut page, signature, call).await?;

        let directory =
            call.get_session().directory.join(if signature.is_some() { "modules" } else { "pages" });
        let file = directory.join(sanitize_file_name(&page.build_file_stem()) + ".html");
        let report = debug.then(|| save_report(call, &mut page, &file)).transpose();
        LocalFiles::new(call).replace_file(&file, &page.body)?;
        let data = json!({
            "url": head["url"], "debug": debug, "post": posted, "cookies": head["cookies"],
            "status": page.status.as_u16(), "headers": head["headers"], "bytes": page.size,
            "time": page.elapsed.as_millis(), "title": page.extract_title(), "file": file,
            "report": report.as_ref().ok(), "found": self.find.as_ref().map(|text| page.find_matches(text)),
        });
        let is_error = page.status.as_u16() >= 400 && page.status.as_u16() != 404;
        let lines = [
            is_error.then(|| page.format_diagnostic()),
            report.err(),
            page.redirect_warning.map(String::from),
            (!debug && self.find.is_none()).then(|| format_excerpt(&page)),
        ];
        let text = Vec::from_iter(lines.into_iter().flatten()).join("\n");
        Ok(ToolOutput::from_data(&data).with_text(text))
    }
}

/// Masks secrets in the body of `page`, and returns its masked URL, cookies and headers.
async fn mask_page_secrets(
    page: &mut Page,
    signature: Option<&Signature>,
    call: &Call,
) -> Result<Value, Refusal> {
    let head = json!({"url": page.url.as_str(), "cookies": page.cookies, "headers": page.format_headers()});
    let mut head = head.to_string().into_bytes();
    if let Some(signature) = signature {
        (page.body, head) = (signature.mask_bytes(&page.body), signature.mask_bytes(&head));
    }
    super::mask_secrets(&mut [&mut page.body, &mut head], call).await;
    serde_json::from_slice(&head).map_err(Refusal::from_internal_error)
}

async fn fetch_debug_code(call: &Call) -> Result<String, Refusal> {
    let code = call.send_command(&DebugCode {}).await.map_err(|refusal| match refusal.code {
        Code::AccessDenied => refusal.map_message(|message| {
            format!(
                "{message} Reading the debugger's code needs the permission of engine_dev_config; without \
                 `debug` none is needed."
            )
        }),
        _ => refusal,
    })?;
    melbis_storefront::list_debug_code_variants(&code)
        .iter()
        .for_each(|secret| call.get_session().add_secret(secret));
    Ok(code)
}

/// Moves the debugger report from `page` to a file next to `page_file`, and returns its summary.
fn save_report(call: &Call, page: &mut Page, page_file: &Path) -> Result<Value, String> {
    let report = DebugReport::extract_from_page(page)
        .ok_or("The page has no debugger report: only pages that index.php finishes have one.")?;
    let file = page_file.with_extension("report.json");
    LocalFiles::new(call)
        .replace_file(&file, format!("{:#}", report.0).as_bytes())
        .map_err(|refusal| format!("The report could not be saved: {}", refusal.message))?;
    let mut summary = report.build_summary();
    summary.shift_insert(0, "file".into(), json!(file));
    Ok(summary.into())
}

fn format_excerpt(page: &Page) -> String {
    if super::is_binary(&page.body) {
        return "The body is not text. It is in the file.".into();
    }
    page.to_text().chars().take(EXCERPT_CHARS).collect()
}
