variable "stage" {}

resource "terraform_data" "harmless" {
  input = var.stage
}
