//! IAM policy documents and deny overlays: build, evaluate offline, put on a role and take off
