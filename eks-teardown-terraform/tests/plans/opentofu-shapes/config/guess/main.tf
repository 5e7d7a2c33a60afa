variable "stage" {}

resource "terraform_data" "harmless" {
  input = var.stage
}

resource "terraform_data" "renewed" {
  triggers_replace = var.stage
}

data "terraform_remote_state" "bystander" {
  backend    = "local"
  config     = { path = "remote.json" }
  depends_on = [terraform_data.harmless]
}

data "terraform_remote_state" "culprit" {
  backend    = "local"
  config     = { path = "remote.json" }
  depends_on = [terraform_data.harmless]
}

data "terraform_remote_state" "of_renewed" {
  backend  = "local"
  config   = { path = "remote.json" }
  defaults = { id = local.renewed }
}

locals {
  read    = data.terraform_remote_state.culprit.outputs.value
  renewed = terraform_data.renewed.id
  both    = "${local.read}${local.renewed}"
}

resource "terraform_data" "fires_local" {
  triggers_replace = local.read
}

resource "terraform_data" "fires_local_beside_renewed" {
  input            = terraform_data.renewed.id
  triggers_replace = local.read
}

resource "terraform_data" "quiet_local" {
  triggers_replace = local.renewed
}

resource "terraform_data" "quiet_local_both" {
  triggers_replace = local.both
}

resource "terraform_data" "quiet_read_of_local" {
  triggers_replace = data.terraform_remote_state.of_renewed.outputs.id
}
