use melbis_wire::StorePath;

use crate::text::get_line_number;

const TIME_PREFIX: &str = "Create: ";

/// A bundle's member list, in the format that the Melbis desktop application displays instead of the bundle.
pub struct BundleReport {
    bundle: String,
    members: Vec<String>,
}

impl BundleReport {
    pub(super) fn new<'a>(
        bundle: &StorePath,
        members: impl Iterator<Item = (i32, &'a StorePath, &'a [u8])>,
    ) -> Self {
        let format_member = |(priority, source, body): (i32, &StorePath, &[u8])| {
            let (line_count, kilobytes) = (get_line_number(body, body.len()), (body.len() + 512) / 1024);
            format!(
                "#{priority:<5}{:<28}{line_count:6} ln{kilobytes:6} kb    /{}",
                source.get_file_name(),
                source.as_str()
            )
        };
        Self {
            bundle: format!("Bundle: /{}", bundle.as_str()),
            members: members.map(format_member).collect(),
        }
    }

    pub fn to_text(&self, time: &str) -> String {
        let header = ["Melbis Shop auto bundle report", &self.bundle, &format!("{TIME_PREFIX}{time}"), ""];
        let lines = || header.iter().copied().chain(self.members.iter().map(String::as_str));
        let width = lines().map(|line| line.chars().count()).max().unwrap_or_default() + 2;
        lines()
            .map(|line| if line.is_empty() { "\n".to_owned() } else { format!("/*   {line:width$}*/\n") })
            .collect()
    }

    /// Returns whether `text` equals this report, ignoring the creation time and whitespace.
    pub fn matches_text(&self, text: &[u8]) -> bool {
        let tokenize = |text: &str| -> Vec<String> {
            let lines_without_time = text.lines().filter(|line| !line.contains(TIME_PREFIX));
            lines_without_time.flat_map(str::split_whitespace).map(str::to_owned).collect()
        };
        tokenize(&String::from_utf8_lossy(text)) == tokenize(&self.to_text(""))
    }
}
