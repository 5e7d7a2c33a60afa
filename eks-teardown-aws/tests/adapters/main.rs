//! The adapters on moto, a real kube-apiserver and scripted replies.
