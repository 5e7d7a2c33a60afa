variable "given" {}

resource "terraform_data" "fires_nested" {
  triggers_replace = var.given
}

output "value" {
  value = var.given
}
