//! A real TLS server on loopback, in front of one of the plain fakes. `openssl` makes its certificates.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tempfile::TempDir;
use tokio::{net::TcpStream, sync::oneshot};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
    },
};

/// The kinds of certificate that a private server has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Certificate {
    FromPrivateAuthority,
    SelfSigned,
    /// What `openssl req -x509` makes by default.
    SelfSignedAuthority,
    ForAnotherName,
}

/// Stops when dropped.
pub(crate) struct TlsServer {
    /// The URL that was given, with this server as its origin.
    pub(crate) url: String,
    /// The PEM file of the certificate's issuer.
    pub(crate) issuer: PathBuf,
    connections: Arc<AtomicUsize>,
    _folder: TempDir,
    _stop: oneshot::Sender<()>,
}

impl TlsServer {
    /// Passes each connection on to the loopback server of `plain_url`.
    pub(crate) fn start(plain_url: &str, certificate: Certificate) -> Self {
        let folder = TempDir::new().unwrap();
        let issuer = make(folder.path(), certificate);
        let acceptor = acceptor(folder.path());
        let backend = plain_url.split('/').nth(2).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("https://{}", listener.local_addr().unwrap());
        let url = plain_url.replace(&format!("http://{backend}"), &origin);

        let connections = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&connections);
        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                counter.fetch_add(1, Ordering::SeqCst);
                let (acceptor, backend) = (acceptor.clone(), backend.clone());
                tokio::spawn(async move {
                    let mut client = acceptor.accept(client).await?;
                    let mut backend = TcpStream::connect(backend).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut backend).await
                });
            }
        };
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.spawn(accept);
        std::thread::spawn(move || runtime.block_on(stopped));
        Self { url, issuer, connections, _folder: folder, _stop: stop }
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

/// Writes `server.pem` and `server.key`, and returns the file of the issuer.
fn make(folder: &Path, certificate: Certificate) -> PathBuf {
    let openssl = |name: &str, options: &str| {
        let line = format!(
            "req -config /dev/null -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
             -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        );
        let mut command = Command::new("openssl");
        let output = command.current_dir(folder).args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        folder.join(format!("{name}.pem"))
    };
    let extensions = |name: &str, is_authority: &str| {
        format!("-addext subjectAltName={name} -addext basicConstraints=CA:{is_authority}")
    };
    let issued_for = |name: &str| {
        let issuer = openssl("issuer", "-addext basicConstraints=CA:TRUE");
        openssl(
            "server",
            &format!("-CA issuer.pem -CAkey issuer.key {}", extensions(name, "FALSE")),
        );
        issuer
    };
    match certificate {
        Certificate::FromPrivateAuthority => issued_for("IP:127.0.0.1"),
        Certificate::ForAnotherName => issued_for("DNS:other.invalid"),
        Certificate::SelfSigned => openssl("server", &extensions("IP:127.0.0.1", "FALSE")),
        Certificate::SelfSignedAuthority => openssl("server", &extensions("IP:127.0.0.1", "TRUE")),
    }
}

fn acceptor(folder: &Path) -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_file(folder.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    #[allow(deprecated, reason = "the client uses this provider too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).unwrap()).into()
}
