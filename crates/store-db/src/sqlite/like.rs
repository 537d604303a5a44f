//! `LIKE` with the semantics of a store's MySQL: it compares character by character, in a given collation.

enum PatternToken {
    Literal(u64),
    AnyChar,
    AnySequence,
}

pub(super) struct Pattern {
    tokens: Vec<PatternToken>,
    /// Maps the characters that are equal in the collation to the same key.
    to_key: fn(char) -> u64,
}

impl Pattern {
    pub fn new(pattern: &str, escape: char, to_key: fn(char) -> u64) -> Self {
        let mut tokens = Vec::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            tokens.push(match character {
                _ if character == escape => {
                    PatternToken::Literal(to_key(characters.next().unwrap_or(escape)))
                }
                '_' => PatternToken::AnyChar,
                '%' => PatternToken::AnySequence,
                _ => PatternToken::Literal(to_key(character)),
            });
        }
        Self { tokens, to_key }
    }

    /// A mismatch backtracks only to the last `%`, so no pattern takes exponential time.
    pub fn is_match(&self, text: &str) -> bool {
        let (mut token_index, mut rest) = (0, text.chars());
        let mut backtrack_point = None;
        loop {
            let mut advanced = rest.clone();
            match (self.tokens.get(token_index), advanced.next()) {
                (None, None) => return true,
                (Some(PatternToken::AnySequence), _) => {
                    token_index += 1;
                    backtrack_point = Some((token_index, rest.clone()));
                }
                (Some(PatternToken::AnyChar), Some(_)) => (token_index, rest) = (token_index + 1, advanced),
                (Some(PatternToken::Literal(expected)), Some(actual))
                    if *expected == (self.to_key)(actual) =>
                {
                    (token_index, rest) = (token_index + 1, advanced);
                }
                _ => {
                    let Some((resume_index, resume_chars)) = &mut backtrack_point else { return false };
                    if resume_chars.next().is_none() {
                        return false;
                    }
                    (token_index, rest) = (*resume_index, resume_chars.clone());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::emulation::collation::get_weights;
    use super::Pattern;

    #[test]
    fn pattern_matching_agrees_with_mysql() {
        let like = |text, pattern| Pattern::new(pattern, '\\', get_weights).is_match(text);
        assert!(like("Ёлка Зелёная", "%ЕЛКА%ая"));
        assert!(like("abcabd", "%ab_") && like("", "%") && like("50%", r"50\%"));
        assert!(!like("500", r"50\%") && !like("abc", "%b") && !like("", "_"));
    }
}
