//! The binary with no cluster: what it says to a wrong call, and the commands that send a notice
//! against a stand-in for the bridge.

#[path = "../lab/mod.rs"]
mod lab;

mod calls;
mod checkout;
mod hook;
mod notify;
mod paths;
mod stand_in;
mod status;
