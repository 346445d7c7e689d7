//! The commands that run in a pod before and after its files are read.

use super::Hooks;
use crate::{Problem, Reason, cluster::Labels, units};

const VELERO_BEFORE: &str = "pre.hook.backup.velero.io";
const VELERO_AFTER: &str = "post.hook.backup.velero.io";

/// Two commands for `sh -c` in one container. Either may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookPair {
    pub container: String,
    pub before: String,
    pub after: String,
    pub timeout_seconds: f64,
    /// The archive goes on if `before` fails.
    pub may_fail: bool,
}

/// The pairs for a pod, in the order in which they begin. They end in the opposite order.
pub fn of_pod(hooks: &Hooks, annotations: &Labels, first_container: &str) -> Result<Vec<HookPair>, Problem> {
    let mut pairs = vec![HookPair {
        container: hooks.container.as_deref().unwrap_or(first_container).into(),
        before: hooks.before.clone().unwrap_or_default(),
        after: hooks.after.clone().unwrap_or_default(),
        timeout_seconds: hooks.timeout(),
        may_fail: false,
    }];
    if hooks.velero {
        let (pre, post) = (velero(VELERO_BEFORE, annotations)?, velero(VELERO_AFTER, annotations)?);
        let complete = |it: VeleroHook, before, after| HookPair {
            container: it.container.unwrap_or(first_container).into(),
            before,
            after,
            timeout_seconds: it.timeout_seconds.unwrap_or(hooks.timeout()),
            may_fail: it.may_fail,
        };
        let (before, after) = (pre.command.clone(), post.command.clone());
        let (first, last) = (complete(pre, before, String::new()), complete(post, String::new(), after));
        match first.container == last.container {
            true => {
                let timeout_seconds = first.timeout_seconds.max(last.timeout_seconds);
                pairs.push(HookPair { after: last.after, timeout_seconds, ..first });
            }
            // What undoes a hook must be ready before that runs.
            false => pairs.extend([last, first]),
        }
    }
    pairs.retain(|pair| !pair.before.is_empty() || !pair.after.is_empty());
    pairs.iter().flat_map(|pair| [&pair.before, &pair.after]).try_for_each(|it| Hooks::check_command(it))?;
    Ok(pairs)
}

struct VeleroHook<'a> {
    command: String,
    container: Option<&'a str>,
    timeout_seconds: Option<f64>,
    may_fail: bool,
}

/// Velero takes a JSON list of words, or else one word.
fn velero<'a>(prefix: &str, annotations: &'a Labels) -> Result<VeleroHook<'a>, Problem> {
    let field = |name: &str| {
        annotations.get(&format!("{prefix}/{name}")).map(|it| it.trim()).filter(|it| !it.is_empty())
    };
    let words = match field("command") {
        Some(list) if list.starts_with('[') => serde_json::from_str::<Vec<String>>(list).ok(),
        word => Some(word.into_iter().map(Into::into).collect()),
    };
    let command =
        words.and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok()).ok_or_else(|| {
            let message = format!("The annotation {prefix}/command is not a JSON list of words.");
            Problem::new(Reason::Hook, message, r#"Write it as in ["/bin/sh", "-c", "sync"]."#)
        })?;
    Ok(VeleroHook {
        command,
        container: field("container"),
        timeout_seconds: field("timeout").map(units::parse_seconds).transpose()?,
        may_fail: field("on-error").is_some_and(|mode| mode.eq_ignore_ascii_case("continue")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::labels;

    #[test]
    fn veleros_annotations_count_only_if_asked_for_and_never_with_fsfreeze() {
        let mut annotations = labels(&[
            ("pre.hook.backup.velero.io/command", r#"["echo", "a b; c"]"#),
            ("pre.hook.backup.velero.io/on-error", "Continue"),
            ("post.hook.backup.velero.io/command", "/undo"),
            ("post.hook.backup.velero.io/timeout", "2m"),
        ]);
        assert_eq!(of_pod(&Hooks::default(), &annotations, "main"), Ok(Vec::new()));
        let hooks = Hooks { velero: true, ..Hooks::default() };
        let (container, before, after) = ("main".into(), "echo 'a b; c'".into(), "/undo".into());
        let pair = HookPair { container, before, after, timeout_seconds: 120.0, may_fail: true };
        assert_eq!(of_pod(&hooks, &annotations, "main"), Ok(vec![pair]));

        annotations.insert("post.hook.backup.velero.io/container".into(), "side".into());
        let pairs = of_pod(&hooks, &annotations, "main").unwrap();
        assert_eq!(
            Vec::from_iter(pairs.iter().map(|it| (&*it.container, &*it.after))),
            [("side", "/undo"), ("main", "")]
        );
        annotations
            .insert("post.hook.backup.velero.io/command".into(), r#"["/sbin/fsfreeze", "-u", "/d"]"#.into());
        assert!(of_pod(&hooks, &annotations, "main").unwrap_err().message.contains("fsfreeze"));
    }
}
