//! The cryptography behind our `https` clients.

/// To be called before a client is built.
pub fn install_provider() {
    #[expect(deprecated, reason = "kube uses ring, and one provider is enough")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider is there already.
    _ = provider.install_default();
}
