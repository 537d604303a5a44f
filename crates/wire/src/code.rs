//! Every refusal code and its description. The refusal reference is generated from this list.

use serde::{Deserialize, Serialize};

macro_rules! codes {
    ($($variant:ident $name:literal $meaning:literal)*) => {
        /// Why a call was refused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] #[serde(rename = $name)] $variant,)*
        }

        impl Code {
            /// All codes, in the order of the reference.
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            /// The upper-case name at the start of a refusal's text.
            pub const fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            /// The description of when the code is returned.
            pub const fn meaning(self) -> &'static str {
                match self { $(Code::$variant => $meaning,)* }
            }
        }
    };
}

codes! {
    UnknownTool "UNKNOWN_TOOL" "The server has no tool of this name."
    ReadOnly "READ_ONLY" "The call would write, and the server or the tool is read-only."
    NotConnected "NOT_CONNECTED" "No session is open."
    StoreSwitched "STORE_SWITCHED" "Another store is open in the companion, and this server follows it."
    AccessDenied "ACCESS_DENIED" "The user lacks the permission, or no agent may access the resource."
    NotesUnread "NOTES_UNREAD" "The store has critical notes that this session has not loaded."
    RulesRequired "RULES_REQUIRED" "The rules of the tool's family are not accepted yet. The refusal carries them."
    NoRules "NO_RULES" "The tool has no rules to accept."
    BadArgument "BAD_ARGUMENT" "An argument is missing, unknown or invalid."
    LocalFile "LOCAL_FILE" "A file on this computer cannot be read or written."

    NoStore "NO_STORE" "No store has been set up on this computer."
    NoSuchStore "NO_SUCH_STORE" "`--store` is empty, or names a directory that is not in the store list."
    NoShopIni "NO_SHOP_INI" "The store directory has no readable connection settings."
    NoSettings "NO_SETTINGS" "No login or key is saved for the store."
    TopicTaken "TOPIC_TAKEN" "The topic already has a conversation directory, and `continue` was not set."

    Unreachable "UNREACHABLE" "The store cannot be reached: DNS, the connection or TLS failed."
    NotEngine "NOT_ENGINE" "The response came from a proxy, a CDN or an error page, not the engine."
    Timeout "TIMEOUT" "The operation exceeded its timeout and was stopped."
    Cancelled "CANCELLED" "The caller cancelled the call."
    BadRequest "BAD_REQUEST" "The request is malformed, or does not match its signature."
    Replayed "REPLAYED" "The nonce of this signed request has already been used."
    VersionServer "VERSION_SERVER" "The engine, or the store itself, is too old for this client."
    VersionClient "VERSION_CLIENT" "This client is too old for the engine."

    WrongPassword "WRONG_PASSWORD" "The login and the password do not match."
    NoPassword "NO_PASSWORD" "The user has no password yet, so nobody can sign in as them."
    TooManyAttempts "TOO_MANY_ATTEMPTS" "Sign-in is rate-limited after too many recent failures."
    IpBlocked "IP_BLOCKED" "The caller's address is not in the store's IP list."
    ShopIsLock "SHOP_IS_LOCK" "The store is locked: `shop.lock` is in the site root."
    BackupTime "BACKUP_TIME" "The store is inside its daily backup window."
    LicenceNone "LICENCE_NONE" "There is no licence token for this login and day."
    LicenceError "LICENCE_ERROR" "The licence token is empty, or is for another login or day."
    LicenceDate "LICENCE_DATE" "This computer's clock differs from the store's by over ten minutes."
    CommandTimeout "COMMAND_TIMEOUT" "The operation is not allowed at this hour."
    CommandLoadMax "COMMAND_LOAD_MAX" "The server's load exceeds the operation's maximum."

    NotFound "NOT_FOUND" "The file, table, row, note or change does not exist."
    AlreadyExists "ALREADY_EXISTS" "The name already exists. Nothing was replaced."
    Conflict "CONFLICT" "The resource has changed since it was read, or since the change to be undone."
    SyntaxError "SYNTAX_ERROR" "The text has a syntax error. Nothing was written."
    TooLarge "TOO_LARGE" "The input or the result exceeds a documented limit."
    TableBusy "TABLE_BUSY" "Another user or connection has locked the table. Nothing was written."
    SqlError "SQL_ERROR" "The database rejected the statement."
    Irreversible "IRREVERSIBLE" "The step cannot be undone, and does not set `irreversible`."
    NoPhp "NO_PHP" "The demo needs PHP for this, and found no compatible installation."
    NoModule "NO_MODULE" "`agent.php` found no module of that name."
    NoEntryPoint "NO_ENTRY_POINT" "The module's manifest does not let `agent.php` run it."
    PhpError "PHP_ERROR" "The store's PHP failed during the operation."
    StoreBroken "STORE_BROKEN" "The store's configuration, files or database cannot be used."
    NoServer "NO_SERVER" "The agent has not been granted SSH access to the store's server."
    SshError "SSH_ERROR" "The SSH connection, command or transfer failed."

    Error "ERROR" "An internal error in melbis-mcp."
}
