//! Runs a command on the server with the secrets of its sites masked in the output.

use std::sync::Mutex;
use std::time::Duration;

use melbis_remote::{Error, ExecResult, ExecStatus, Server, quote_shell_argument};
use melbis_store_site::extract_secrets;
use melbis_wire::{Secrets, StreamMasker};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

const CONFIG_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CONFIG_BYTES: u64 = 8 << 20;
const CHUNK_BYTES: usize = 128 << 10;

/// The secrets of every `config.json` read so far. A replaced secret stays masked, because logs and backups keep it.
#[derive(Default)]
pub(super) struct ServerSecrets(Mutex<Option<Secrets>>);

impl ServerSecrets {
    /// Reads the `config.json` of `site_root` and of each site in a default path. Returns `None` if none was ever read.
    pub async fn reload_secrets(
        &self,
        server: &Server,
        site_root: Option<&str>,
    ) -> Result<Option<Secrets>, Error> {
        let script = format!(
            r#"{}for site in {} "${{site_candidates[@]}}"; do
                if is_site "$site" && cat -- "$site/config.json" 2>/dev/null; then printf '\0'; fi
            done"#,
            include_str!("../sites.sh"),
            site_root.map(quote_shell_argument).unwrap_or_default()
        );
        let mut output = Vec::new();
        let exec_result =
            server.execute_script(&script, CONFIG_TIMEOUT, MAX_CONFIG_BYTES, &mut output).await?;
        if !matches!(exec_result.status, ExecStatus::Exited(_)) {
            return Err(Error::NotExecuted(
                "reading config.json, to mask its secrets, did not finish".into(),
            ));
        }
        let mut known_secrets = self.0.lock().unwrap();
        for config in output.split(|byte| *byte == 0).filter(|config| !config.is_empty()) {
            let secrets = known_secrets.get_or_insert_default();
            extract_secrets(config).iter().for_each(|secret| secrets.add_secret(secret));
        }
        Ok(known_secrets.clone())
    }
}

/// Copies what `execute` writes to `output`, with `secrets` masked.
pub(super) async fn mask_output<Execution: Future<Output = Result<ExecResult, Error>>>(
    secrets: &Secrets,
    mut output: DuplexStream,
    execute: impl FnOnce(DuplexStream) -> Execution,
) -> Result<ExecResult, Error> {
    let (writer, mut reader) = tokio::io::duplex(CHUNK_BYTES);
    let copy = async move {
        let (mut masker, mut chunk) = (StreamMasker::new(secrets), vec![0; CHUNK_BYTES]);
        while let length @ 1.. = reader.read(&mut chunk).await? {
            output.write_all(&masker.push_chunk(&chunk[..length])).await?;
        }
        output.write_all(&masker.finish_truncated()).await
    };
    let (exec_result, copy_result) = tokio::join!(execute(writer), copy);
    copy_result.map_err(Error::Output).and(exec_result)
}
