//! The open session: one user in one store, on one topic.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use melbis_engine_client::{Address, Client, Http};
use melbis_wire::frame::Parts;
use melbis_wire::session::{SignIn, SignInReply};
use melbis_wire::shop::AgentKey;
use melbis_wire::{Digest, Refusal, Response, Secrets};

use crate::{Conversations, CredentialSource, Run, Store, Target, Topic, build_file_error};

/// The parameters of a sign-in.
pub struct SessionRequest<'a> {
    pub target: &'a Target,
    /// Overrides the login in the store's settings.
    pub login: Option<&'a str>,
    /// The MCP client's name.
    pub client_name: &'a str,
    /// The name under which the store's action log records the sign-in.
    pub action: &'static str,
    pub topic: Topic,
    /// Whether the topic's directory may already exist.
    pub allow_existing: bool,
    /// Whether the sign-in response should include the critical notes.
    pub with_notes: bool,
}

/// The sign-in result, and the state that the session has accumulated since.
pub struct Session {
    pub store: Store,
    pub welcome: SignInReply,
    pub origin: CredentialSource,
    pub topic: Topic,
    /// The Dispatcher run that this session belongs to.
    pub run: Option<Run>,
    pub conversations: Conversations,
    /// The conversation directory.
    pub directory: PathBuf,
    /// The maximum total size of the files in one request, in bytes.
    pub max_file_size: u64,
    /// The key for `agent.php`, cached on first use.
    pub agent_key: Mutex<Option<AgentKey>>,
    target: Target,
    client: Client,
    site_http: Http,
    known_digests: Mutex<HashMap<String, Digest>>,
    secrets: Mutex<Secrets>,
}

impl Session {
    /// Signs in. Returns the session and the engine's warnings.
    pub async fn sign_in(request: SessionRequest<'_>) -> Result<(Self, Vec<String>), Refusal> {
        let SessionRequest { target, login, client_name, action, topic, allow_existing, with_notes } =
            request;
        let store = target.resolve_store()?;
        let conversations = Conversations::new(&store.directory, client_name);
        let run = Run::from_env()?;
        let (topic, directory) = conversations.allocate_directory(topic, run, allow_existing)?;
        let params = target.get_connection_params(&store, login).await?;
        let secrets: Secrets = params
            .account
            .tokens
            .access_code()
            .into_iter()
            .chain([params.account.key.to_secret_hex()])
            .collect();
        let client = Client::new(params.account, params.http)
            .with_topic(topic.as_str())
            .with_event(run.and_then(Run::event_id));
        let Response { result, warnings } = client
            .clone()
            .with_action(action)
            .exchange(&SignIn { with_notes }, &[], &mut Parts::default())
            .await;
        let welcome = result.map_err(|refusal| secrets.mask_refusal(refusal))?;

        // Created last, so that a failed sign-in does not reserve the topic.
        std::fs::create_dir_all(&directory).map_err(|error| build_file_error("create", &directory, error))?;
        let session = Self {
            store,
            welcome,
            origin: params.origin,
            topic,
            run,
            conversations,
            directory,
            max_file_size: params.max_file_size,
            target: target.clone(),
            client,
            site_http: Http::new_network(),
            agent_key: Mutex::default(),
            known_digests: Mutex::default(),
            secrets: Mutex::new(secrets),
        };
        Ok((session, warnings))
    }

    /// The client for the store's engine.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Returns the storefront's address and the HTTP transport for it.
    pub async fn locate_storefront(&self) -> Result<(Address, Http), Refusal> {
        Ok((self.target.get_storefront_address(&self.client).await?, self.site_http.clone()))
    }

    /// Returns the digest at this session's last read or write of `key`: a file, a note or a repository topic.
    pub fn get_known_digest(&self, key: &str) -> Option<Digest> {
        self.known_digests.lock().unwrap().get(key).copied()
    }

    /// Records the digest of `key`. `None` removes it.
    pub fn set_known_digest(&self, key: &str, digest: Option<Digest>) {
        let mut known_digests = self.known_digests.lock().unwrap();
        match digest {
            Some(digest) => known_digests.insert(key.into(), digest),
            None => known_digests.remove(key),
        };
    }

    /// Removes the digest of every key that starts with `prefix`.
    pub fn invalidate_digests(&self, prefix: &str) {
        self.known_digests.lock().unwrap().retain(|key, _| !key.starts_with(prefix));
    }

    /// Masks `secret` in all later output.
    pub fn add_secret(&self, secret: &str) {
        self.secrets.lock().unwrap().add_secret(secret);
    }

    /// The secrets that this session masks.
    pub fn secrets(&self) -> Secrets {
        self.secrets.lock().unwrap().clone()
    }
}
