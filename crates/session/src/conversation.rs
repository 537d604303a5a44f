//! Conversation directories, `<store directory>/mcp/<client>/<topic>/`, for data too large for a tool result.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use melbis_wire::{Code, Refusal};
use serde::{Deserialize, Serialize};
use walkdir::{Metadata, WalkDir};

use crate::{Run, build_file_error, write_atomically};

const MAX_NAME_BYTES: usize = 64;
/// Caches the total size of all directories, once they have too many files to measure at each sign-in.
const SIZE_CACHE_FILE: &str = "size.txt";
const SIZE_CACHE_MIN_FILES: usize = 500;
const SIZE_CACHE_TTL: Duration = Duration::from_hours(1);

/// The name of a conversation. It is a valid directory name on every OS.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Topic(String);

impl Topic {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Topic {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Refusal::deserialize_validated(deserializer, Self::try_from)
    }
}

impl TryFrom<String> for Topic {
    type Error = Refusal;

    fn try_from(name: String) -> Result<Self, Refusal> {
        if (1..=MAX_NAME_BYTES).contains(&name.len())
            && name.chars().all(is_topic_char)
            && !is_device_name(&name)
        {
            return Ok(Self(name));
        }
        Err(Refusal::new(
            Code::BadArgument,
            format!(
                "[{name:.100}] is not a topic. Specify 1 to {MAX_NAME_BYTES} characters from A-Z, a-z, 0-9, \
                 _ and -, other than a device name such as nul."
            ),
        ))
    }
}

fn is_topic_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Whether Windows reserves `name`, with any extension, for a device.
pub fn is_device_name(name: &str) -> bool {
    matches!(
        name.to_ascii_lowercase().as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'1'..=b'9']
    )
}

/// The disk usage of one conversation directory.
#[derive(Debug, Serialize)]
pub struct TopicUsage {
    pub topic: Topic,
    pub size: u64,
    /// The last modification time, in the local time zone.
    pub changed: String,
}

/// The disk usage of all conversation directories of one MCP client.
#[derive(Debug, Serialize)]
pub struct TotalUsage {
    pub topics: usize,
    pub size: u64,
}

/// One MCP client's conversation directories in one store directory.
#[derive(Clone, Debug)]
pub struct Conversations {
    client_name: String,
    root: PathBuf,
}

impl Conversations {
    /// `client_name` is the name that the MCP client reports, and may be any string.
    pub fn new(store_directory: &Path, client_name: &str) -> Self {
        let segments: Vec<_> = client_name
            .split(|character| !is_topic_char(character))
            .filter(|segment| !segment.is_empty())
            .collect();
        let mut name = segments.join("-").to_ascii_lowercase();
        name.truncate(MAX_NAME_BYTES);
        let client_name = Topic::try_from(name).map_or_else(|_| "agent".into(), |name| name.0);
        Self { root: store_directory.join("mcp").join(&client_name), client_name }
    }

    /// The MCP client's name, normalized for use as a directory name.
    pub fn client_name(&self) -> &str {
        &self.client_name
    }

    fn get_directory(&self, topic: &Topic) -> PathBuf {
        self.root.join(&topic.0)
    }

    /// Returns the topic and directory of a new session. An existing directory requires `allow_existing`.
    pub(crate) fn allocate_directory(
        &self,
        topic: Topic,
        run: Option<Run>,
        allow_existing: bool,
    ) -> Result<(Topic, PathBuf), Refusal> {
        if let Some(run) = run {
            return self.allocate_run_directory(run, allow_existing);
        }
        if !allow_existing && let Some(usage) = self.get_usage(&topic) {
            return Err(Refusal::new(
                Code::TopicTaken,
                format!(
                    "the topic {} already has a directory ({} bytes, last written {}). Pass \"continue\": \
                     true to reuse it, or choose another topic.",
                    topic.as_str(),
                    usage.size,
                    usage.changed
                ),
            ));
        }
        let directory = self.get_directory(&topic);
        Ok((topic, directory))
    }

    /// A run's directory is `event/<day>/<id>`. All days are searched, as a retry may start after midnight.
    fn allocate_run_directory(&self, run: Run, allow_existing: bool) -> Result<(Topic, PathBuf), Refusal> {
        let topic = Topic("event".into());
        let events_directory = self.get_directory(&topic);
        let day_entries = std::fs::read_dir(&events_directory).into_iter().flatten().flatten();
        let existing = day_entries
            .map(|day| day.path().join(run.to_directory_name()))
            .find(|directory| directory.exists());
        let new_directory = || {
            events_directory.join(jiff::ZonedDateTime::now().date().to_string()).join(run.to_directory_name())
        };
        match existing.filter(|_| !run.is_test()) {
            Some(directory) if !allow_existing => Err(Refusal::new(
                Code::TopicTaken,
                format!(
                    "the directory of this event, {}, already exists, so another run is handling it. Stop, \
                     unless you are that run: then pass \"continue\": true.",
                    directory.display()
                ),
            )),
            existing => Ok((topic, existing.unwrap_or_else(new_directory))),
        }
    }

    /// Returns the disk usage of the directory of `topic`, if it exists.
    fn get_usage(&self, topic: &Topic) -> Option<TopicUsage> {
        let (size, modified) = self
            .walk_entries(topic)
            .map(|entry| (get_file_size(&entry), entry.modified().unwrap_or(SystemTime::UNIX_EPOCH)))
            .reduce(|(size, modified), (entry_size, entry_modified)| {
                (size + entry_size, modified.max(entry_modified))
            })?;
        let modified =
            Timestamp::try_from(modified).unwrap_or_default().to_zoned_datetime(TimeZone::system());
        Some(TopicUsage {
            topic: topic.clone(),
            size,
            changed: modified.strftime("%Y-%m-%d %H:%M").to_string(),
        })
    }

    /// Lists the disk usage of every directory, sorted by topic.
    pub fn list_usage(&self) -> Vec<TopicUsage> {
        let mut topics = self.list_topics();
        topics.sort();
        topics.iter().filter_map(|topic| self.get_usage(topic)).collect()
    }

    /// With many files the size is cached for [`SIZE_CACHE_TTL`]: store events add a directory for each run.
    pub fn get_total_usage(&self) -> TotalUsage {
        let topics = self.list_topics();
        TotalUsage {
            topics: topics.len(),
            size: self.read_cached_size().unwrap_or_else(|| self.measure_size(&topics)),
        }
    }

    fn read_cached_size(&self) -> Option<u64> {
        let file = self.root.join(SIZE_CACHE_FILE);
        file.metadata().ok()?.modified().ok()?.elapsed().ok().filter(|age| *age < SIZE_CACHE_TTL)?;
        std::fs::read_to_string(file).ok()?.parse().ok()
    }

    fn measure_size(&self, topics: &[Topic]) -> u64 {
        let entries = topics.iter().flat_map(|topic| self.walk_entries(topic));
        let (entry_count, size) = entries
            .fold((0, 0), |(entry_count, size), entry| (entry_count + 1, size + get_file_size(&entry)));
        if entry_count > SIZE_CACHE_MIN_FILES {
            // A write error is ignored: the next sign-in measures again.
            write_atomically(&self.root.join(SIZE_CACHE_FILE), size.to_string().as_bytes()).ok();
        }
        size
    }

    fn list_topics(&self) -> Vec<Topic> {
        let entries = std::fs::read_dir(&self.root).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()?.try_into().ok()).collect()
    }

    /// Yields the metadata of the directory of `topic` and all its descendants. Symlinks are not followed.
    fn walk_entries(&self, topic: &Topic) -> impl Iterator<Item = Metadata> {
        let entries = WalkDir::new(self.get_directory(topic)).follow_root_links(false).into_iter();
        entries.filter_map(|entry| entry.ok()?.metadata().ok())
    }

    /// Deletes the directory of `topic` recursively. Returns whether it existed.
    pub fn remove_topic(&self, topic: &Topic) -> Result<bool, Refusal> {
        std::fs::remove_file(self.root.join(SIZE_CACHE_FILE)).ok();
        let directory = self.get_directory(topic);
        match std::fs::remove_dir_all(&directory) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(build_file_error("remove", &directory, error)),
        }
    }
}

fn get_file_size(entry: &Metadata) -> u64 {
    if entry.is_file() { entry.len() } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_cache_expires_after_ttl_and_on_removal() {
        let store = tempfile::tempdir().unwrap();
        let conversations = Conversations::new(store.path(), "host");
        let topic = Topic("event".into());
        let add_file = |index: usize| {
            write_atomically(&conversations.get_directory(&topic).join(index.to_string()), b"x").unwrap()
        };
        let total_size = || conversations.get_total_usage().size as usize;
        add_file(0);
        assert_eq!(total_size(), 1);
        (1..SIZE_CACHE_MIN_FILES).for_each(add_file);
        assert_eq!(total_size(), SIZE_CACHE_MIN_FILES);
        add_file(SIZE_CACHE_MIN_FILES);
        assert_eq!((total_size(), conversations.get_total_usage().topics), (SIZE_CACHE_MIN_FILES, 1));

        let cache_file = std::fs::File::options().write(true).open(conversations.root.join(SIZE_CACHE_FILE));
        cache_file
            .and_then(|cache_file| cache_file.set_modified(SystemTime::now() - SIZE_CACHE_TTL))
            .unwrap();
        assert_eq!(total_size(), SIZE_CACHE_MIN_FILES + 1);
        conversations.remove_topic(&topic).unwrap();
        assert_eq!(total_size(), 0);
    }
}
