data "terraform_remote_state" "this" {
  backend = "local"
  config  = { path = "remote.json" }
}

output "value" {
  value = data.terraform_remote_state.this.outputs.value
}
