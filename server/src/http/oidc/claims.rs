//! Turns a provider's claims into a Kubernetes user and groups.

use drover_engine::access::User;
use serde_json::Value;

/// Kubernetes keeps these names for itself. `system:masters` alone would be every right.
pub(super) const RESERVED: &str = "system:";

pub(super) struct Mapping {
    pub username_claim: String,
    pub username_prefix: String,
    /// If this is empty, users have no groups.
    pub groups_claim: String,
    pub groups_prefix: String,
}

impl Mapping {
    /// Whether the ID token has every claim that is wanted. Some providers give the others only on request.
    pub(super) fn is_met_by(&self, claims: &Value) -> bool {
        find(claims, &self.username_claim).is_some()
            && (self.groups_claim.is_empty() || find(claims, &self.groups_claim).is_some())
    }

    /// Takes each claim from the first of `sources` that has it. The error is a sentence for the user.
    pub(super) fn user(&self, sources: &[Value]) -> Result<User, String> {
        let claim = &self.username_claim;
        let named = sources.iter().find_map(|source| find(source, claim)?.as_str());
        let name = named.filter(|name| !name.trim().is_empty()).ok_or_else(|| {
            format!("The provider gave no {claim} for you. An admin can check --oidc-username-claim and --oidc-scopes.")
        })?;
        // Anyone could otherwise enter an admin's address in their own profile.
        if claim == "email" && sources.iter().any(|source| source["email_verified"] == false) {
            return Err(format!("The provider has not verified {name}. Verify it there, and try again."));
        }
        let name = format!("{}{name}", self.username_prefix);
        if name.starts_with(RESERVED) {
            return Err(format!("Kubernetes keeps the name {name} for itself. Use another account."));
        }
        let groups = match sources.iter().find_map(|source| find(source, &self.groups_claim)) {
            Some(Value::Array(groups)) => groups.as_slice(),
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        };
        let groups = groups.iter().filter_map(Value::as_str).filter(|group| !group.is_empty());
        let groups = groups.map(|group| format!("{}{group}", self.groups_prefix));
        let groups = groups.filter(|group| !group.starts_with(RESERVED)).collect();
        Ok(User::Member { name, uid: None, groups, extra: Default::default() })
    }
}

/// A name with dots is a claim of that very name, as a URL is, or else a path into nested claims.
fn find<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = || name.split('.').try_fold(claims, |within, part| within.get(part));
    claims.get(name).or_else(nested).filter(|value| !name.is_empty() && !value.is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The user's name, and then their groups.
    fn names(groups_claim: &str, prefix: &str, sources: &[Value]) -> Result<String, String> {
        let mapping = Mapping {
            username_claim: "email".into(),
            username_prefix: prefix.into(),
            groups_claim: groups_claim.into(),
            groups_prefix: prefix.into(),
        };
        let User::Member { name, groups, .. } = mapping.user(sources)? else { panic!("it is the owner") };
        Ok([vec![name], groups].concat().join(" "))
    }

    #[test]
    fn groups_come_as_a_list_a_word_a_nested_claim_or_from_the_user_info() {
        let token = json!({ "email": "kim", "one": "a", "realm": { "roles": ["b", 7, ""] }, "https://x.example/g": ["c"] });
        let sources = [token, json!({ "email": "other", "groups": ["d", "e"] })];
        for (claim, expected) in [
            ("one", "o:kim o:a"),
            ("realm.roles", "o:kim o:b"),
            ("https://x.example/g", "o:kim o:c"),
            ("groups", "o:kim o:d o:e"),
            ("absent", "o:kim"),
            ("", "o:kim"),
        ] {
            assert_eq!(names(claim, "o:", &sources).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn no_name_of_kubernetes_own_comes_about() {
        let groups = json!({ "email": "kim", "groups": ["system:masters", "tem:masters", "ops"] });
        assert_eq!(names("groups", "", std::slice::from_ref(&groups)).as_deref(), Ok("kim tem:masters ops"));
        assert_eq!(names("groups", "sys", &[groups]).as_deref(), Ok("syskim syssystem:masters sysops"));
        assert!(names("", "", &[json!({ "email": "system:admin" })]).unwrap_err().contains("for itself"));
    }

    #[test]
    fn a_missing_or_unverified_address_is_refused() {
        for (claims, cause) in [
            (json!({ "sub": "1" }), "gave no email"),
            (json!({ "email": " " }), "gave no email"),
            (json!({ "email": "kim", "email_verified": false }), "not verified"),
        ] {
            assert!(names("", "o:", &[claims]).unwrap_err().contains(cause));
        }
    }
}
