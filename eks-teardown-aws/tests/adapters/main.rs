//! The adapters on moto, on a real kube-apiserver and on scripted replies.
#![cfg(feature = "full")]

mod contract;
mod eks;
mod errors;
mod kubernetes;
mod lived_in;
mod script;
mod services;
mod token;
