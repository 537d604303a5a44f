//! Source search: counts the matches in all files in parallel, then extracts excerpts from the first files.

use std::borrow::Cow;
use std::io::Read;

use cap_std::fs::Dir;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Bytes;
use grep_searcher::{Searcher, SearcherBuilder};
use melbis_wire::source::{FileMatches, Search, SearchReply};
use melbis_wire::{Code, Refusal, Secrets, StorePath};

use crate::layout::{PathFilter, get_group_path, get_units_path};
use crate::text::{format_excerpt, is_binary, strip_bom};
use crate::{AssetTree, Charsets, EntryKind, MAX_TEXT_BYTES, PathKind, Site, Text, parallel};

const MAX_KEYWORD_BYTES: usize = 2000;
const MAX_LINES_PER_FILE: usize = 20;
/// Once the excerpts reach this size, no further file is excerpted.
const MAX_EXCERPT_BYTES: usize = 10_000;
const FILE_BATCH_SIZE: usize = 24;

impl Site {
    pub fn search_files(
        &self,
        request: &Search,
        charsets: Charsets,
        secrets: &Secrets,
    ) -> Result<SearchReply, Refusal> {
        let query = Query::new(request, charsets, secrets)?;
        let counts = self.count_matching_lines(&query, &PathFilter::new(request.filter.as_deref()))?;

        let mut results = SearchReply::default();
        let (mut searcher, mut excerpt_bytes) = (FileSearcher::new(self, &query), 0);
        // With few matching files, allow more lines per file.
        let max_lines = MAX_LINES_PER_FILE.max(100 / counts.len().max(1));
        for (path, count) in counts {
            let Some(count) = count else {
                results.skipped.push(path);
                continue;
            };
            results.total_files += 1;
            results.total_lines += count;
            if excerpt_bytes < MAX_EXCERPT_BYTES {
                let lines = searcher.collect_excerpts(&path, max_lines);
                excerpt_bytes += path.as_str().len() + 30 + lines.iter().map(String::len).sum::<usize>();
                let omitted_count = count.checked_sub(lines.len()).filter(|&omitted_count| omitted_count > 0);
                results.files.push(FileMatches { path, lines, more: omitted_count });
            }
        }
        Ok(results)
    }

    /// Returns the files that match or cannot be searched, sorted by path.
    fn count_matching_lines(&self, query: &Query, filter: &PathFilter) -> Result<Vec<MatchCount>, Refusal> {
        let mut entry_iterators = vec![self.iter_children(None)?];
        for group in self.list_groups()? {
            for child in self.iter_children(Some(group))? {
                if let (directory, EntryKind::Directory) = child?
                    && matches!(directory.get_file_name(), "units" | "statics")
                {
                    entry_iterators.push(self.iter_children(Some(directory))?);
                }
            }
        }
        entry_iterators.push(self.iter_children(Some(get_units_path()))?);
        let by_child = parallel::filter_map(entry_iterators.into_iter().flatten(), FILE_BATCH_SIZE, || {
            let mut searcher = FileSearcher::new(self, query);
            move |child| {
                let mut counts = Vec::new();
                let result = searcher.count_in_entry(child, filter, &mut counts);
                result.map(|()| Some(counts).filter(|counts| !counts.is_empty())).transpose()
            }
        });
        let mut counts = by_child.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        counts.sort_unstable();
        Ok(counts)
    }
}

/// A file with its number of matching lines, or `None` if it cannot be searched.
type MatchCount = (StorePath, Option<usize>);

fn is_searchable(path: &StorePath) -> bool {
    match PathKind::from_path(path) {
        PathKind::RootScript | PathKind::Module(_) | PathKind::Template(_) | PathKind::ModuleStatic(_) => {
            true
        }
        PathKind::RootStatic => path.get_file_name() == ".htaccess",
        PathKind::InTree(AssetTree::Statics) => matches!(path.get_extension().as_str(), "css" | "js" | "psv"),
        _ => false,
    }
}

#[derive(Clone)]
struct Query<'a> {
    /// Files are masked before they are searched; otherwise a secret could be guessed by prefix.
    secrets: &'a Secrets,
    matcher: RegexMatcher,
    charsets: Charsets,
    /// False for a literal ASCII keyword, which has the same bytes in every encoding that a store uses.
    needs_decoding: bool,
    is_regex: bool,
}

impl<'a> Query<'a> {
    fn new(search: &Search, charsets: Charsets, secrets: &'a Secrets) -> Result<Self, Refusal> {
        let build_error = |reason: &str| Refusal::new(Code::BadArgument, format!("`keyword` {reason}."));
        match search.keyword.as_str() {
            "" => return Err(build_error("is required")),
            keyword if keyword.len() > MAX_KEYWORD_BYTES => {
                return Err(Refusal::new(
                    Code::TooLarge,
                    format!(
                        "`keyword` has {} bytes; the maximum is {MAX_KEYWORD_BYTES}. Search for a substring \
                         of it.",
                        keyword.len()
                    ),
                ));
            }
            keyword if keyword.contains(['\n', '\r']) => {
                return Err(build_error("must be one line. Search for one of its lines"));
            }
            _ => {}
        }
        let needs_decoding = search.regex || !search.keyword.is_ascii();
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(!search.regex)
            .case_insensitive(!search.sensitive)
            .unicode(needs_decoding)
            .multi_line(true)
            .crlf(true)
            .size_limit(10 << 20)
            .dfa_size_limit(10 << 20)
            .build(&search.keyword)
            .map_err(|error| {
                build_error(&format!("is not a regular expression in ripgrep syntax: {error}"))
            })?;
        Ok(Self { secrets, matcher, charsets, needs_decoding, is_regex: search.regex })
    }

    fn for_each_match(
        &self,
        searcher: &mut Searcher,
        text: &[u8],
        mut on_match: impl FnMut(u64, &[u8]) -> bool,
    ) {
        let sink = Bytes(|line_number, line| Ok(on_match(line_number, line)));
        searcher.search_slice(&self.matcher, strip_bom(text), sink).expect("searching memory cannot fail");
    }
}

/// Per-thread search state. Files arrive grouped by directory, so the last directory handle is cached.
struct FileSearcher<'a> {
    site: &'a Site,
    query: Query<'a>,
    searcher: Searcher,
    directory: Option<(String, Dir)>,
    buffer: Vec<u8>,
}

impl<'a> FileSearcher<'a> {
    fn new(site: &'a Site, query: &Query<'a>) -> Self {
        let searcher =
            SearcherBuilder::new().line_terminator(LineTerminator::crlf()).bom_sniffing(false).build();
        Self { site, query: query.clone(), searcher, directory: None, buffer: Vec::new() }
    }

    fn read_into_buffer(&mut self, path: &StorePath) -> Option<()> {
        let directory = path.as_str().strip_suffix(path.get_file_name())?;
        if self.directory.as_ref().is_none_or(|(open_path, _)| open_path != directory) {
            self.directory =
                Some((directory.to_owned(), self.site.open_directory(path.get_parent().as_ref()).ok()??));
        }
        let (mut file, size) = self.site.open_in(&self.directory.as_ref()?.1, path).ok()??;
        self.buffer.resize(usize::try_from(size).ok().filter(|&size| size <= MAX_TEXT_BYTES)?, 0);
        file.read_exact(&mut self.buffer).ok()
    }

    /// Counts the matching lines in a file, or recursively in a directory of a template group.
    fn count_in_entry(
        &mut self,
        child: Result<(StorePath, EntryKind), Refusal>,
        filter: &PathFilter,
        counts: &mut Vec<MatchCount>,
    ) -> Result<(), Refusal> {
        match child? {
            (path, EntryKind::File) if is_searchable(&path) && filter.matches_path(&path) => {
                match self.count_in_file(&path) {
                    Some(0) => {}
                    count => counts.push((path, count)),
                }
            }
            (path, EntryKind::Directory) if get_group_path(&path).is_some() => {
                self.site
                    .iter_children(Some(path))?
                    .try_for_each(|child| self.count_in_entry(child, filter, counts))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn count_in_file(&mut self, path: &StorePath) -> Option<usize> {
        self.read_into_buffer(path)?;
        let decoded = match self.query.needs_decoding {
            true => Text::new(&self.buffer, self.query.charsets).to_utf8(),
            false => Cow::Borrowed(""),
        };
        let text = if self.query.needs_decoding { decoded.as_bytes() } else { &self.buffer };
        // Most files do not match and need no masking. A regex must skip this fast path: `guess|hidden`
        // would match the mask only where the guess is correct.
        if !self.query.is_regex && self.query.matcher.is_match(text) == Ok(false) {
            return Some(0);
        }
        let mut count = 0;
        self.query.for_each_match(&mut self.searcher, &self.query.secrets.mask_bytes(text), |_, _| {
            count += 1;
            true
        });
        Some(if count > 0 && is_binary(&self.buffer) { 0 } else { count })
    }

    fn collect_excerpts(&mut self, path: &StorePath, max_lines: usize) -> Vec<String> {
        let mut excerpts = Vec::new();
        if self.read_into_buffer(path).is_some() {
            let text = self
                .query
                .secrets
                .mask_text(Text::new(&self.buffer, self.query.charsets).to_utf8().into_owned());
            self.query.for_each_match(&mut self.searcher, text.as_bytes(), |line_number, line| {
                let line = String::from_utf8_lossy(line).trim().to_owned();
                let match_offset = self
                    .query
                    .matcher
                    .find(line.as_bytes())
                    .ok()
                    .flatten()
                    .map_or(0, |first_match| first_match.start());
                excerpts.push(format!("{line_number}: {}", format_excerpt(&line, match_offset)));
                excerpts.len() < max_lines
            });
        }
        excerpts
    }
}
