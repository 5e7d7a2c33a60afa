# Computes the same name as the Rust crate, with built-in functions alone.
# Live groups carry these names, so nothing here may ever change its output.

terraform {
  required_version = ">= 1.2"
}

locals {
  # AWS's defaults. A launch template holds the disk, and may hold the instance type.
  plain          = var.launch_template_id == null
  default_disk   = substr(var.ami_type, 0, 8) == "WINDOWS_" ? 50 : 20
  disk_size      = local.plain ? coalesce(var.disk_size, local.default_disk) : null
  instance_types = local.plain && length(var.instance_types) == 0 ? tolist(["t3.medium"]) : var.instance_types

  # The sets hold only ASCII, so `sort` gives byte order.
  fields = [
    { key = "ami", values = [var.ami_type] },
    { key = "capacity", values = [var.capacity_type] },
    { key = "disk", values = compact([tostring(local.disk_size)]) },
    { key = "instance", values = local.instance_types },
    { key = "template", values = compact([var.launch_template_id]) },
    { key = "role", values = [var.node_role_arn] },
    { key = "ssh-key", values = compact([var.ec2_ssh_key]) },
    { key = "ssh-source", values = sort(distinct(var.source_security_group_ids)) },
    { key = "subnet", values = sort(distinct(var.subnet_ids)) },
    { key = "revision", values = var.revision == 0 ? [] : [tostring(var.revision)] },
  ]
  base_line = "base=${base64encode(var.base)}\n"
  hashed_text = join("", concat([local.base_line], flatten([
    for field in local.fields : [for value in field.values : "${field.key}=${base64encode(value)}\n"]
  ])))

  # `lower` comes second: it would turn some letters outside ASCII, such as U+0130, into ASCII.
  words = lower(trim(replace(var.base, "/[^A-Za-z0-9]+/", "-"), "-"))
  stem  = trimsuffix(substr(can(regex("^[a-z]", local.words)) ? local.words : "ng-${local.words}", 0, 46), "-")
}
