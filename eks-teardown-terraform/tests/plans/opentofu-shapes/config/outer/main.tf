variable "value" {}

module "inner" {
  source = "./inner"
  count  = 1
  given  = var.value
}

output "value" {
  value = module.inner[0].value
}
