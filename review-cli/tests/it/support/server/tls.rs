//! A real TLS server on loopback, in front of one of the plain fakes.

use std::{
    fs,
    net::TcpListener,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tempfile::TempDir;
use tokio::{net::TcpStream, sync::oneshot};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{self, pki_types::PrivatePkcs8KeyDer},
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
        let (issuer, key) = (folder.path().join("issuer.pem"), KeyPair::generate().unwrap());
        let (certificate, issuer_pem) = make(certificate, &key);
        fs::write(&issuer, issuer_pem).unwrap();
        let acceptor = acceptor(&certificate, &key);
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

/// Returns a certificate for the server's `key`, and its issuer's certificate as PEM.
fn make(certificate: Certificate, key: &KeyPair) -> (rcgen::Certificate, String) {
    let parameters = |name: &str, is_ca: IsCa| {
        let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.is_ca = is_ca;
        parameters
    };
    let authority = || IsCa::Ca(BasicConstraints::Unconstrained);
    let issued_for = |name: &str| {
        let (issuer, issuer_key) =
            (parameters("issuer", authority()), KeyPair::generate().unwrap());
        let pem = issuer.self_signed(&issuer_key).unwrap().pem();
        let issuer = Issuer::new(issuer, issuer_key);
        (parameters(name, IsCa::ExplicitNoCa).signed_by(key, &issuer).unwrap(), pem)
    };
    let self_signed = |is_ca: IsCa| {
        let certificate = parameters("127.0.0.1", is_ca).self_signed(key).unwrap();
        let pem = certificate.pem();
        (certificate, pem)
    };
    match certificate {
        Certificate::FromPrivateAuthority => issued_for("127.0.0.1"),
        Certificate::ForAnotherName => issued_for("other.invalid"),
        Certificate::SelfSigned => self_signed(IsCa::ExplicitNoCa),
        Certificate::SelfSignedAuthority => self_signed(authority()),
    }
}

fn acceptor(certificate: &rcgen::Certificate, key: &KeyPair) -> TlsAcceptor {
    let (certificate, key) =
        (certificate.der().clone(), PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    #[allow(deprecated, reason = "the client uses this provider too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).unwrap()).into()
}
