//! Tracks the rules that one session has accepted, and computes their acceptance codes.

use ring::hmac;
use ring::rand::SystemRandom;

use crate::Rules;

/// One session's accepted rules. A new session or an edited text invalidates the acceptance and its code.
pub struct Acceptance {
    key: hmac::Key,
    accepted: Vec<Rules>,
}

impl Default for Acceptance {
    fn default() -> Self {
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new());
        Self { key: key.expect("the system RNG is available"), accepted: Vec::new() }
    }
}

impl Acceptance {
    /// Returns the acceptance code for all of `texts`: eight hex digits, valid only in this session.
    pub fn compute_code(&self, texts: &[Rules]) -> String {
        let mut context = hmac::Context::with_key(&self.key);
        for rules in texts {
            context.update(rules.file_name.as_bytes());
            context.update(rules.text.as_bytes());
        }
        hex::encode(&context.sign().as_ref()[..4])
    }

    /// Marks `texts` as accepted if `code` is their acceptance code. Returns whether it is.
    pub fn accept_rules(&mut self, texts: &[Rules], code: &str) -> bool {
        let is_valid = self.compute_code(texts).eq_ignore_ascii_case(code.trim());
        if is_valid {
            self.accepted.retain(|old| texts.iter().all(|new| new.file_name != old.file_name));
            self.accepted.extend_from_slice(texts);
        }
        is_valid
    }

    /// Returns whether exactly this text of `rules` has been accepted.
    pub fn is_accepted(&self, rules: &Rules) -> bool {
        self.accepted.contains(rules)
    }
}
