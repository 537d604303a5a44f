//! A store account, and verification of its signature on a request.

use melbis_store_db::{DbReader, cells};
use melbis_wire::{Code, Permission, PublicKey, Refusal, SignedHeaders};

use super::operation::load_operations;

const OWNER_USER_ID: u32 = 1;
const ADMINISTRATORS_GROUP_ID: u32 = 1;
/// Verified when the login is unknown, so that response time does not reveal which logins exist.
const DUMMY_PUBLIC_KEY: &str = "WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY=";

#[derive(Clone, Debug)]
pub(crate) struct User {
    pub id: u32,
    pub login: String,
    pub name: String,
    pub group_id: Option<u32>,
    pub is_blocked: bool,
}

impl User {
    pub fn find_signer(db: &DbReader, login: &str, signed_headers: &SignedHeaders) -> Result<Self, Refusal> {
        let mut accounts = Self::load_with_keys(db, "login = ?", cells![login])
            .map_err(|refusal| map_outdated_schema_error(db, refusal))?;
        // The database's collation also ignores accents, which would let variants bypass the rate limit.
        accounts.retain(|(user, _)| user.login.to_lowercase() == login.trim().to_lowercase());
        if !accounts.is_empty() && accounts.iter().all(|(_, key)| key.0.is_empty()) {
            return Err(Refusal::new(
                Code::NoPassword,
                format!(
                    "{login} has no password yet. The owner must set one in the Melbis desktop application."
                ),
            ));
        }
        if accounts.is_empty() {
            std::hint::black_box(signed_headers.is_signed_by(&PublicKey(DUMMY_PUBLIC_KEY.into())));
        }
        // Logins are not unique, so the key distinguishes accounts with the same login.
        accounts
            .into_iter()
            .find(|(_, key)| signed_headers.is_signed_by(key))
            .map(|(user, _)| user)
            .ok_or_else(|| {
                Refusal::new(
                    Code::WrongPassword,
                    "the login and the password do not match on this address. The user must run `melbis-mcp \
                     login` again.",
                )
            })
    }

    pub fn find_by_id(db: &DbReader, id: u32) -> Result<Option<Self>, Refusal> {
        Ok(Self::load_with_keys(db, "id = ?", cells![id])?.pop().map(|(user, _)| user))
    }

    fn load_with_keys(
        db: &DbReader,
        condition: &str,
        params: &[melbis_wire::Cell],
    ) -> Result<Vec<(Self, PublicKey)>, Refusal> {
        let sql = format!(
            "SELECT id, login, name, group_id, is_blocked, pass_key FROM {{DBNICK}}_user WHERE {condition} ORDER BY id"
        );
        let parse_row = |(id, login, name, group_id, is_blocked, key)| {
            (Self { id, login, name, group_id, is_blocked }, PublicKey(key))
        };
        Ok(db.query_rows(&sql, params)?.into_iter().map(parse_row).collect())
    }

    /// Whether this is user 1, who passes every permission check.
    pub fn is_owner(&self) -> bool {
        self.id == OWNER_USER_ID
    }

    pub fn is_administrator(&self) -> bool {
        self.is_owner() || self.group_id == Some(ADMINISTRATORS_GROUP_ID)
    }

    /// Whether the user or their group has `permission`, or a permission that implies it.
    pub fn has_permission(&self, db: &DbReader, permission: Permission) -> Result<bool, Refusal> {
        Ok(!self.is_blocked
            && (self.is_owner() || load_operations(db, self, permission)?.iter().any(|row| row.is_granted)))
    }
}

fn map_outdated_schema_error(db: &DbReader, refusal: Refusal) -> Refusal {
    if db.resolve_table("user").is_ok_and(|table| table.find_column("pass_key").is_none()) {
        return build_outdated_schema_error("user", "pass_key");
    }
    refusal
}

/// Returns the refusal for a store whose `table` lacks `column`.
pub(crate) fn build_outdated_schema_error(table: &str, column: &str) -> Refusal {
    Refusal::new(
        Code::VersionServer,
        format!(
            "this store is older than Melbis Shop 6.5.1.536: it has no column {table}.{column}. The owner \
             must update it with \"Update Server\", and never with \"Installation\", which erases its data."
        ),
    )
}
