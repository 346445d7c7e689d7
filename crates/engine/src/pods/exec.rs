//! Commands in a helper pod.

use std::time::Duration;

use drover_model::{Key, Problem, Reason, names, problem::sentence};
use http::{HeaderValue, header::SEC_WEBSOCKET_PROTOCOL};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{AttachParams, AttachedProcess},
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{Engine, Result, error};

const CONNECT: Duration = Duration::from_secs(8);
const BUFFER_BYTES: usize = 1 << 18;
const MAX_OUTPUT: u64 = 1 << 20;

/// A running command. Dropping it hangs up.
pub(crate) struct Session {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    process: AttachedProcess,
}

impl Session {
    async fn open(client: Client, pod: &str, script: &str, arguments: &[&str]) -> Result<Self> {
        // containerd ends the input as soon as either output is closed, so a spare descriptor keeps stderr open.
        let script = format!("exec 9>&2 2>&1\n{script}");
        let command =
            Vec::from_iter(["sh", "-ec", &script, "sh"].into_iter().chain(arguments.iter().copied()));
        Self::attach(client, &Key::new(names::NAMESPACE, pod), "main", &command).await
    }

    async fn attach(
        client: Client,
        Key { namespace, name: pod }: &Key,
        container: &str,
        command: &[&str],
    ) -> Result<Self> {
        let pods = Api::<Pod>::namespaced(client, namespace);
        let params = AttachParams::default()
            .container(container)
            .stdin(true)
            .stderr(false)
            .max_stdin_buf_size(BUFFER_BYTES)
            .max_stdout_buf_size(BUFFER_BYTES);
        let what = format!("run a command in the pod {pod}");
        let connecting = error::call(&what, pods.exec(pod, command.to_vec(), &params));
        let mut process = tokio::time::timeout(CONNECT, connecting)
            .await
            .map_err(|_| broken(pod, "its node does not answer"))??;
        let (Some(input), Some(output)) = (process.stdin(), process.stdout()) else {
            return Err(broken(pod, "it has no input or output"));
        };
        Ok(Self { input: Box::new(input), output: Box::new(output), process })
    }
}

/// Starts a command whose errors are mixed into its output.
pub(crate) async fn open_session(
    engine: &Engine,
    pod: &str,
    script: &str,
    arguments: &[&str],
) -> Result<Session> {
    Session::open(engine.client(), pod, script, arguments).await
}

/// Starts a command in a container that is not Drover's.
pub(crate) async fn open_in_workload(
    engine: &Engine,
    pod: &Key,
    container: &str,
    command: &[&str],
) -> Result<Session> {
    Session::attach(engine.client(), pod, container, command).await
}

/// Starts a command that transfers gigabytes. It uses version 4 of the exec protocol, which the API server
/// passes through, whereas it translates version 5 at three times the cost. Version 4 cannot signal the end
/// of the input.
pub(crate) async fn open_bulk_session(
    engine: &Engine,
    pod: &str,
    script: &str,
    arguments: &[&str],
) -> Result<Session> {
    let client = engine.client();
    let offering_only_v4 = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
        request.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static("v4.channel.k8s.io"));
        let client = client.clone();
        async move { client.send(request).await }
    });
    Session::open(Client::new(offering_only_v4, names::NAMESPACE), pod, script, arguments).await
}

/// Runs a shell script to its end and returns what it printed. Text from outside goes in `arguments`.
///
/// The script must read exactly `input`, since older API servers cannot signal its end.
pub(crate) async fn exec(
    engine: &Engine,
    pod: &str,
    script: &str,
    arguments: &[&str],
    input: &[u8],
    limit: Duration,
) -> Result<String> {
    let Session { input: mut stdin, output, mut process } =
        open_session(engine, pod, script, arguments).await?;
    let run = async {
        let (mut printed, mut output) = (Vec::new(), output.take(MAX_OUTPUT));
        // A script that ends early leaves its input unread, so only its output is waited for.
        let feed = async {
            let _ = stdin.write_all(input).await;
            std::future::pending().await
        };
        let _ = tokio::select! { read = output.read_to_end(&mut printed) => read, never = feed => never };
        let status = match process.take_status() {
            Some(status) => status.await,
            None => None,
        };
        let printed = String::from_utf8_lossy(&printed).into_owned();
        match status {
            Some(status) if status.status.as_deref() == Some("Success") => Ok(printed),
            Some(status) => {
                let cause = printed.lines().last().map(Into::into).or(status.message).unwrap_or_default();
                Err(broken(pod, &cause))
            }
            None => Err(broken(pod, "the connection broke")),
        }
    };
    tokio::time::timeout(limit, run)
        .await
        .unwrap_or_else(|_| Err(broken(pod, &format!("it took over {} s", limit.as_secs()))))
}

fn broken(pod: &str, cause: &str) -> Problem {
    let message = format!("A command in the pod {pod} failed: {}", sentence(cause));
    Problem::new(Reason::MoverFailed, message, "Check that its node is up, then try again.")
}

pub(crate) fn not_started(node: &str, cause: &str) -> Problem {
    let message = format!("Drover's pod on {node} did not start: {}", sentence(cause));
    Problem::new(Reason::MoverFailed, message, "Mend that. If its image cannot be pulled, set --mover-image.")
}
