//! A real Kubernetes API server, with no controllers and no kubelet.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_teardown_core::Cluster;
use serde_json::Value;
use tempfile::TempDir;

use crate::server::{PAUSE, Server};
use crate::tool;

const ADMIN_TOKEN: &str = "admin-token";
const CERTIFICATE: &str = "certs/apiserver.crt";

/// etcd and kube-apiserver on loopback ports of their own. Dropping it kills both.
///
/// The test plays the controllers and the kubelet: it clears finalizers and sets statuses.
#[derive(Debug)]
pub struct KubeApiServer {
    _api: Server,
    _etcd: Server,
    endpoint: String,
    folder: TempDir,
}

impl KubeApiServer {
    /// A token of a user who is known, but is allowed nothing.
    pub const POWERLESS_TOKEN: &str = "powerless-token";

    /// Starts both, installing them if need be, and waits until the API is ready. Needs `openssl`.
    ///
    /// # Panics
    ///
    /// If either does not start, with what it wrote.
    pub async fn start() -> Self {
        Self::accepting(&[]).await
    }

    /// As [`Self::start`], and takes each of `tokens` for an administrator's.
    pub async fn accepting(tokens: &[&str]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let path = folder.path();
        write_secrets(path, tokens);
        let (etcd_program, api_program) = (tool("etcd"), tool("kube-apiserver"));

        // Neither can pick a port itself. All three are held at once so that they differ.
        let [port, store, peer] = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"))
            .map(|listener| listener.local_addr().expect("a bound port").port());
        let endpoint = format!("https://127.0.0.1:{port}");
        let [store, peer] = [store, peer].map(|port| format!("http://127.0.0.1:{port}"));

        let mut command = Command::new(etcd_program);
        command.current_dir(path).args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={store}"),
            &format!("--advertise-client-urls={store}"),
            &format!("--listen-peer-urls={peer}"),
            &format!("--initial-advertise-peer-urls={peer}"),
            &format!("--initial-cluster=default={peer}"),
        ]);
        let mut etcd = Server::spawn(&mut command, &path.join("etcd.log"));

        let mut command = Command::new(api_program);
        command.current_dir(path).args([
            &format!("--etcd-servers={store}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // The reconciler rejects a loopback address.
            "--endpoint-reconciler-type=none",
            // No controller makes the default service accounts that this plugin asks for.
            "--disable-admission-plugins=ServiceAccount",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            &format!("--service-account-issuer={endpoint}"),
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/24",
        ]);
        let mut api = Server::spawn(&mut command, &path.join("api.log"));

        while !is_ready(&endpoint, path).await {
            etcd.assert_starting();
            api.assert_starting();
            tokio::time::sleep(PAUSE).await;
        }
        Self {
            _api: api,
            _etcd: etcd,
            endpoint,
            folder,
        }
    }

    /// A record that leads to this server, as `DescribeCluster` would give it.
    pub fn cluster(&self, name: &str) -> Cluster {
        let pem = fs::read(self.folder.path().join(CERTIFICATE)).expect("the server's certificate");
        Cluster::new(name)
            .with_endpoint(Some(&self.endpoint))
            .with_certificate_authority(Some(&STANDARD.encode(pem)))
    }

    /// An administrator's client.
    pub fn client(&self) -> kube::Client {
        self.client_with(ADMIN_TOKEN)
    }

    /// A client that sends this bearer token.
    pub fn client_with(&self, token: &str) -> kube::Client {
        client(&self.endpoint, self.folder.path(), token).expect("a client for a running server")
    }

    /// Creates an object in the collection at `path`, such as `/api/v1/nodes`.
    ///
    /// # Panics
    ///
    /// If the server refuses.
    pub async fn create(&self, path: &str, object: &Value) -> Value {
        self.write(http::Request::post(path), "application/json", object)
            .await
    }

    /// Applies a JSON merge patch at `path`, which may be that of an object's status.
    ///
    /// # Panics
    ///
    /// If the server refuses.
    pub async fn patch(&self, path: &str, patch: &Value) -> Value {
        self.write(
            http::Request::patch(path),
            "application/merge-patch+json",
            patch,
        )
        .await
    }

    async fn write(&self, request: http::request::Builder, format: &str, body: &Value) -> Value {
        let request = request
            .header("content-type", format)
            .body(body.to_string().into_bytes());
        let reply = self.client().request(request.expect("a valid path")).await;
        reply.unwrap_or_else(|error| panic!("the server refused {body}: {error}"))
    }
}

fn write_secrets(folder: &Path, tokens: &[&str]) {
    let mut users = format!("{},nobody,nobody\n", KubeApiServer::POWERLESS_TOKEN);
    for token in tokens.iter().chain(&[ADMIN_TOKEN]) {
        users += &format!("{token},admin,admin,system:masters\n");
    }
    fs::write(folder.join("tokens.csv"), users).expect("a writable folder");
    let made = Command::new("openssl")
        .args([
            "ecparam",
            "-name",
            "prime256v1",
            "-genkey",
            "-noout",
            "-out",
            "accounts.key",
        ])
        .current_dir(folder)
        .status()
        .expect("this test needs `openssl` on the PATH");
    assert!(made.success(), "openssl could not make a key");
}

fn client(endpoint: &str, folder: &Path, token: &str) -> kube::Result<kube::Client> {
    let mut config = kube::Config::new(endpoint.parse().expect("a loopback URL"));
    config.root_cert_file = Some(folder.join(CERTIFICATE));
    config.auth_info.token = Some(token.to_owned().into());
    config.read_timeout = Some(std::time::Duration::from_secs(60));
    config.default_retry = false;
    config.try_into()
}

async fn is_ready(endpoint: &str, folder: &Path) -> bool {
    // The server writes its certificate as it starts, and the default namespace after it is ready.
    let Ok(client) = client(endpoint, folder, ADMIN_TOKEN) else {
        return false;
    };
    for path in ["/readyz", "/api/v1/namespaces/default"] {
        let request = http::Request::get(path)
            .body(Vec::new())
            .expect("a valid path");
        if client.request_text(request).await.is_err() {
            return false;
        }
    }
    true
}
