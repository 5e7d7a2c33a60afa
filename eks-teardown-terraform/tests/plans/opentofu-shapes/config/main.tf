# Needs no provider. The plan is of stage 2, over a state of stage 1:
#
#   tofu init && tofu apply -auto-approve -var stage=1
#   tofu plan -var stage=2 -replace=terraform_data.quiet_requested -out=tfplan
#   tofu show -json tfplan
#
# A resource named fires_* is replaced only because a read is put off. One named quiet_* is not.

variable "stage" {
  type = number
}

variable "token" {
  default   = "hunter2-token"
  sensitive = true
}

resource "terraform_data" "harmless" {
  input = var.stage
}

resource "terraform_data" "renewed" {
  triggers_replace = var.stage
}

data "terraform_remote_state" "first" {
  backend    = "local"
  config     = { path = "remote.json" }
  depends_on = [terraform_data.harmless]
}

data "terraform_remote_state" "second" {
  backend = "local"
  config  = { path = data.terraform_remote_state.first.outputs.path }
}

data "terraform_remote_state" "of_renewed" {
  backend  = "local"
  config   = { path = "remote.json" }
  defaults = { id = terraform_data.renewed.id }
}

data "terraform_remote_state" "after_renewed" {
  backend    = "local"
  config     = { path = "remote.json" }
  depends_on = [terraform_data.renewed]
}

resource "terraform_data" "fires_chained" {
  triggers_replace = data.terraform_remote_state.second.outputs.value
}

resource "terraform_data" "fires_downstream" {
  count            = 2
  triggers_replace = [terraform_data.fires_chained.id, count.index]
}

resource "terraform_data" "fires_each_value" {
  for_each         = { (nonsensitive("key-${var.token}")) = data.terraform_remote_state.first.outputs.value }
  triggers_replace = each.value
}

resource "terraform_data" "fires_after_renewed" {
  triggers_replace = data.terraform_remote_state.after_renewed.outputs.value
}

resource "terraform_data" "relay" {
  input = data.terraform_remote_state.first.outputs.value
}

resource "terraform_data" "fires_relayed" {
  triggers_replace = terraform_data.relay.output
}

resource "terraform_data" "quiet_of_renewed" {
  triggers_replace = data.terraform_remote_state.of_renewed.outputs.id
}

resource "terraform_data" "quiet_both" {
  triggers_replace = "${data.terraform_remote_state.first.outputs.value}${terraform_data.renewed.id}"
}

resource "terraform_data" "quiet_downstream" {
  triggers_replace = terraform_data.quiet_both.id
}

resource "terraform_data" "quiet_mixed" {
  triggers_replace = { unknown = data.terraform_remote_state.first.outputs.value, known = var.stage }
}

resource "terraform_data" "quiet_updated" {
  triggers_replace = terraform_data.harmless.output
}

resource "terraform_data" "quiet_requested" {
  triggers_replace = data.terraform_remote_state.first.outputs.value
}

module "outer" {
  source   = "./outer"
  for_each = toset(["a.b", "q\"]x[0"])
  value    = data.terraform_remote_state.first.outputs.value
}

resource "terraform_data" "fires_from_output" {
  triggers_replace = module.outer["q\"]x[0"].value
}

module "lookup" {
  source     = "./lookup"
  count      = 1
  depends_on = [module.leaf]
}

module "leaf" {
  source = "./leaf"
  stage  = var.stage
}

resource "terraform_data" "fires_from_lookup" {
  triggers_replace = module.lookup[*].value
}

module "guess" {
  source = "./guess"
  stage  = var.stage
}
