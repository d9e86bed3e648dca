//! Which variables are kept from a confined command.

/// A word of a name, or its end, that marks a secret.
const SECRET_ENDINGS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
];
/// Words that mark a secret only as the last of several.
const SECRET_LAST_WORDS: &[&str] = &[
    "KEY", "PAT", "PASS", "PWD", "AUTH", "DSN", "COOKIE", "JWT", "WEBHOOK",
];
/// Neighbouring words that mark a secret anywhere.
const SECRET_PAIRS: &[&str] = &[
    "API_KEY",
    "ACCESS_KEY",
    "PRIVATE_KEY",
    "WEBHOOK_URL",
    "CONNECTION_STRING",
];
/// Last words that make the value a pointer to a secret, or a setting about one.
const POINTER_LAST_WORDS: &[&str] = &["FILE", "PATH", "DIR", "HELPER", "PROVIDER", "LIMIT"];
/// How the tokens of well-known services start.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "pypi-",
];

/// Whether a name, of a variable or an option, plainly marks a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name
        .split(|character: char| !character.is_ascii_alphanumeric())
        .collect();
    let last = words[words.len() - 1];
    let marked = words
        .iter()
        .any(|word| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || SECRET_PAIRS.iter().any(|pair| name.contains(pair))
        || (words.len() > 1 && SECRET_LAST_WORDS.contains(&last));
    marked && !POINTER_LAST_WORDS.contains(&last)
}

/// Whether `text` holds an address with a password in it.
pub(crate) fn has_address_with_password(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let authority = rest
            .split(|character: char| character == '/' || character.is_whitespace())
            .next();
        authority
            .and_then(|authority| authority.split_once('@'))
            .is_some_and(|(user, _)| user.contains(':'))
    })
}

/// Whether a value is plainly a secret, whatever its name.
pub fn is_secret_value(value: &str) -> bool {
    let is_token = value.len() >= 20 && !value.contains([' ', '/']);
    (is_token
        && TOKEN_PREFIXES
            .iter()
            .any(|prefix| value.starts_with(prefix)))
        || value.contains("PRIVATE KEY-----")
        || has_address_with_password(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_secrets_are_told_from_names_that_only_sound_alike() {
        let secrets = "GH_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD npm_config__authToken STRIPE_KEY \
                       MYSQL_PWD OPENAI_API_KEY_2 TF_TOKEN_app_terraform_io";
        let plain = "PATH PWD OLDPWD GIT_CONFIG_KEY_0 TOKENIZERS_PARALLELISM MAX_TOKENS GIT_AUTHOR_NAME KEYTIMEOUT \
                     PASSWORD_STORE_DIR GIT_ASKPASS XAUTHORITY";
        assert_eq!(
            secrets
                .split_whitespace()
                .find(|name| !is_secret_name(name)),
            None
        );
        assert_eq!(
            plain.split_whitespace().find(|name| is_secret_name(name)),
            None
        );
    }

    #[test]
    fn a_value_gives_a_secret_away_whatever_its_name() {
        assert!(
            is_secret_value("postgres://app:dummy@db/app")
                && is_secret_value("ghp_dummydummydummydummy")
        );
        assert!(!is_secret_value("ssh://git@host/a:b@c") && !is_secret_value("sk-SK"));
    }
}
