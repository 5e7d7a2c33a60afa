output "name" {
  description = "The name, for node_group_name."
  value       = "${local.stem}-${substr(sha256(local.hashed_text), 0, 16)}"

  precondition {
    condition     = local.plain || var.disk_size == null
    error_message = "EKS refuses disk_size beside a launch template; set it in the template instead."
  }

  precondition {
    condition     = local.plain || var.ec2_ssh_key == null
    error_message = "EKS refuses ec2_ssh_key beside a launch template; set it in the template instead."
  }

  precondition {
    condition     = var.ec2_ssh_key != null || length(var.source_security_group_ids) == 0
    error_message = "Remote access needs ec2_ssh_key; give it, or leave source_security_group_ids out."
  }
}

output "tags" {
  description = "Tags for the group, which record its base and revision. Without them a live group reads as revision 0."
  value = merge(
    { "eks-teardown/base" = "${local.stem}-${substr(sha256(local.base_line), 0, 16)}" },
    var.revision == 0 ? {} : { "eks-teardown/revision" = tostring(var.revision) },
  )
}

output "hashed_text" {
  description = "The text whose SHA-256 ends the name, for finding out why two names differ."
  value       = local.hashed_text
}
