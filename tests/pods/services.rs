//! In kube-proxy's place: a connection to a Service's address goes on to one of its ready pods.

use crate::lab::{Cluster, RUNTIME};
use serde_json::Value;
use std::net::SocketAddr;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

/// Lets pods reach the API server, which listens at this URL on loopback.
pub fn serve_kubernetes(url: &str) {
    let server: SocketAddr = url.trim_start_matches("https://").parse().unwrap();
    forward("10.96.0.1:443".parse().unwrap(), move || async move {
        Some(server)
    });
}

/// Serves a Service's first port, and returns its address.
pub fn serve(cluster: &'static Cluster, namespace: &str, name: &str) -> SocketAddr {
    let spec = &cluster.get("Service", namespace, name)["spec"];
    let address = address(&spec["clusterIP"], &spec["ports"][0]);
    let slices = format!(
        "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices\
         ?labelSelector=kubernetes.io/service-name%3D{name}"
    );
    forward(address, move || ready_endpoint(cluster, slices.clone()));
    address
}

async fn ready_endpoint(cluster: &Cluster, slices: String) -> Option<SocketAddr> {
    let (_, list) = cluster
        .call("GET", &slices, "application/json", &Value::Null)
        .await;
    let slice = &list["items"][0];
    let endpoints = slice["endpoints"].as_array()?;
    let ready = endpoints
        .iter()
        .find(|endpoint| endpoint["conditions"]["ready"] == true)?;
    Some(address(&ready["addresses"][0], &slice["ports"][0]))
}

fn address(ip: &Value, port: &Value) -> SocketAddr {
    let text = format!("{}:{}", ip.as_str().unwrap(), port["port"]);
    text.parse().unwrap()
}

fn forward<F>(address: SocketAddr, choose: impl Fn() -> F + Send + 'static)
where
    F: Future<Output = Option<SocketAddr>> + Send + 'static,
{
    let listener = RUNTIME.block_on(TcpListener::bind(address)).unwrap();
    RUNTIME.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, choose()));
        }
    });
}

/// With no backend, or a dead one, the client finds its connection closed.
async fn relay(mut client: TcpStream, backend: impl Future<Output = Option<SocketAddr>>) {
    let Some(backend) = backend.await else {
        return;
    };
    if let Ok(mut server) = TcpStream::connect(backend).await {
        _ = copy_bidirectional(&mut client, &mut server).await;
    }
}
